"""The global sections, and a whole YAML file."""

from pydantic import Field

from sgr_core.config.sections.agent import AgentConfig, Inherited
from sgr_core.config.sections.cluster import ClusterConfig
from sgr_core.config.sections.fields import Closed, Code, HeaderText, Name, Url
from sgr_core.config.sections.schedule import ScheduleConfig
from sgr_core.config.sections.server import ServerConfig
from sgr_core.config.sections.tools import ToolConfig
from sgr_core.config.sections.workflow import WorkflowConfig


class StorageConfig(Closed):
    """Where runs are stored."""

    url: Name = Field("sqlite:///.sgr/journal.db", repr=False)
    """`sqlite:///PATH`, relative to the config file, `postgresql://USER:PASSWORD@HOST/DATABASE`, or `memory`."""


class LangfuseConfig(Closed):
    """Langfuse as a receiver of traces. It needs the `otel` extra."""

    enabled: bool = False
    """Whether to send them."""
    public_key: HeaderText | None = Field(None, repr=False)
    """By default LANGFUSE_PUBLIC_KEY."""
    secret_key: HeaderText | None = Field(None, repr=False)
    """By default LANGFUSE_SECRET_KEY."""
    host: Url | None = None
    """By default LANGFUSE_BASE_URL or LANGFUSE_HOST, else Langfuse's cloud."""


class Settings(Inherited):
    """The global sections."""

    storage: StorageConfig = Field(default_factory=StorageConfig)
    server: ServerConfig = Field(default_factory=ServerConfig)
    cluster: ClusterConfig = Field(default_factory=ClusterConfig)
    langfuse: bool | LangfuseConfig = False
    """Send traces to Langfuse. `true` takes the keys from the LANGFUSE_ variables."""
    processors: list[Code] = []
    """Processors that run before each agent's own."""


class Document(Settings):
    """A whole YAML file."""

    tools: dict[str, ToolConfig] = {}
    """Tools by name, with the kwargs that every agent gets."""
    agents: dict[str, AgentConfig] = {}
    """Agents by name."""
    workflows: dict[str, WorkflowConfig] = {}
    """Workflows by name."""
    schedules: dict[str, ScheduleConfig] = {}
    """Schedules by name."""
