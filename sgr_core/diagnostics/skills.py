"""Listing an agent's skills outside a run."""

from sgr_core.builder.importer import mistake
from sgr_core.builder.skills import with_skills
from sgr_core.builder.tools import build_toolsets
from sgr_core.config import AgentDefinition, Config
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.skills.discovery import Skill
from sgr_core.tools.builtin.skills.toolset import SkillToolset


def skills_of(config: Config, agent: AgentDefinition) -> list[Skill]:
    """Return the skills that an agent has now. It reads their folders."""
    tree = agent.tree(config)
    tools = tree.get("tools").items
    added = [item for item in with_skills(config, tree, tools) if item not in tools]
    toolsets = [built.toolset for built in build_toolsets(added, AgentConfig(), config)]
    try:
        return [
            skill for each in toolsets if isinstance(each, SkillToolset) for skill in each.skills().values()
        ]
    except ToolError as error:
        raise mistake(tree.get("skills"), str(error)) from None
