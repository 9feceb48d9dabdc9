"""`sgr check --live`: one small call to each model, and a connection to each toolset. No tool is run."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass, field, replace

from sgr_core._text import one_line
from sgr_core.agents import IronAgent, SGRAgent, Strategy, Toolbox, ToolCallingAgent
from sgr_core.agents.transcript import Transcript
from sgr_core.builder import specs
from sgr_core.builder.agent import BuiltAgent
from sgr_core.builder.builder import AgentBuilder
from sgr_core.builder.lock import Lock
from sgr_core.builder.toolsets import BuiltToolset, OpenToolsets
from sgr_core.config import Config
from sgr_core.config.secrets import Scrubber
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.config.tree import unset_values
from sgr_core.diagnostics.tools import all_toolsets
from sgr_core.errors import ConfigError, Problem, SgrError, describe
from sgr_core.llm.endpoint import Endpoint, missing_key
from sgr_core.llm.models import Models
from sgr_core.runtime.run_request import RunRequest
from sgr_core.state import State
from sgr_core.tools import BaseTool, FinalAnswerTool
from sgr_core.tools.context import AgentContext
from sgr_core.tools.toolbox import BuiltTool

TIMEOUT = 60  # seconds for each model or toolset
_TASK = "Call the tool ping with the word hello."


@dataclass
class LiveReport:
    passed: list[str] = field(default_factory=list)  # a line for each model or toolset that works
    problems: list[Problem] = field(default_factory=list)


class _Ping(BaseTool, register=False):
    """Test the connection."""

    word: str


class _ProbeRun:
    """A run that has only a short task and one tool, for a strategy to build its first request from."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.config = endpoint, AgentConfig()
        self.state = State.of([RunRequest("agent", "check", _TASK).draft()])
        self.tools = Toolbox([BuiltTool("ping", _Ping), BuiltTool("final_answer", FinalAnswerTool)])
        self.transcript = Transcript()

    def context(self) -> AgentContext:
        return AgentContext()


async def check_live(config: Config, context: AgentContext) -> LiveReport:
    """Try all the models and toolsets of a config that has no mistakes. `context` is given to the toolsets."""
    report, models, opened, lock = LiveReport(), Models(), OpenToolsets(), Lock(config)

    async def record(what: str, scrubber: Scrubber, attempt: Awaitable[str | Problem]) -> str | Problem:
        try:
            outcome = await attempt
        except TimeoutError:
            return Problem(what, f"no answer within {TIMEOUT} s")
        except Exception as error:  # it may come from the user's own model or toolset
            return Problem(
                what, scrubber.error(str(error) if isinstance(error, SgrError) else describe(error))
            )
        if isinstance(outcome, Problem):
            return Problem(what, scrubber.error(outcome.message), outcome.warning)
        return f"{what}: {outcome}"

    attempts = [
        record(f"model {endpoint}", agent.scrubber, _try_model(models, agent, endpoint))
        for agent, endpoint in _models(config, report)
    ]
    for toolset, scrubber in _toolsets(config):
        attempt = _try_toolset(opened, lock, toolset, scrubber, context)
        attempts.append(record(f"toolset {toolset.name}", scrubber, attempt))
    try:
        with _warnings_into(report.problems):
            outcomes = await asyncio.gather(*attempts)
    finally:
        await opened.aclose()
        await models.aclose()
    for outcome in outcomes:
        if isinstance(outcome, Problem):
            report.problems.append(outcome)
        else:
            report.passed.append(outcome)
    report.problems = list(dict.fromkeys(report.problems))
    return report


def _models(config: Config, report: LiveReport) -> Iterator[tuple[BuiltAgent, Endpoint]]:
    """Yield each model and fallback once for each way in which an agent uses it."""
    builder, seen = AgentBuilder(config), []
    for name in specs.agents_of(config):
        agent = builder.build(builder.spec("agent", name))
        assert isinstance(agent, BuiltAgent)
        if "model" in specs.functions_in(agent.spec):
            why = "its model is chosen by a function during a run, so it was not tried"
            report.problems.append(Problem(f"agent {name}", why, warning=True))
            continue
        if problems := agent.model_credentials():
            report.problems += problems
            continue
        for endpoint in agent.endpoints:
            settings = {key: value for key, value in endpoint.llm if key not in ("model", "fallbacks")}
            use = (endpoint.model, endpoint.base_url, endpoint.api, settings, _built_in(agent.strategy))
            if use not in seen:
                seen.append(use)
                yield agent, endpoint


def _built_in(strategy: type[Strategy]) -> type[Strategy]:
    """Return the simplest strategy that needs the same of a server. The user's own may need their tools."""
    return next((cls for cls in (IronAgent, SGRAgent) if issubclass(strategy, cls)), ToolCallingAgent)


async def _try_model(models: Models, agent: BuiltAgent, endpoint: Endpoint) -> str | Problem:
    if endpoint.lacks_key:
        return Problem("", missing_key(endpoint, agent.root_config.variable))
    await models.prepare(endpoint)  # a local model is fetched here, which has no time limit
    run, began = _ProbeRun(endpoint), time.monotonic()
    strategy = _built_in(agent.strategy).for_run(run)
    request = await strategy.next_request(run, is_last=False)
    async with asyncio.timeout(TIMEOUT):
        response = await models.complete(request.model_request)
    step, name = strategy.parse_response(request, response), type(strategy).__name__
    if any(run.tools.find(call.name) is run.tools.find("ping") and not call.problem for call in step.calls):
        return f"called a tool as {name} in {time.monotonic() - began:.1f} s"
    if response.cut_off:
        return Problem("", "its reply was cut off; raise llm.max_tokens, or lower llm.reasoning_effort")
    advice = "try a larger model"
    if isinstance(strategy, ToolCallingAgent):
        advice = "turn on its server's tool calling, or set base_class: SGRAgent, which needs none"
    said = one_line(response.problem or response.text, 80)
    return Problem("", f"it answers ({said!r}), but did not call the tool as {name}; {advice}", warning=True)


def _toolsets(config: Config) -> Iterator[tuple[BuiltToolset, Scrubber]]:
    """Yield each toolset that has something to connect to, once for each way in which it is set up."""
    seen = []
    for toolset, scrubber in all_toolsets(config):
        use = (toolset.name, toolset.settings, list(toolset.selections))
        if toolset.connects and use not in seen:
            seen.append(use)
            yield toolset, scrubber


async def _try_toolset(
    opened: OpenToolsets, lock: Lock, toolset: BuiltToolset, scrubber: Scrubber, context: AgentContext
) -> str:
    if unset := unset_values(toolset.entry):
        raise ConfigError(unset)
    context = replace(context, add_secret=scrubber.add)
    async with asyncio.timeout(TIMEOUT):
        await toolset.toolset.check_live()
        listing = await opened.listing(toolset, context)
    count = len(list(toolset.select(lock.apply(toolset, listing, scrubber.result))))
    return "1 tool" if count == 1 else f"{count} tools"


@contextlib.contextmanager
def _warnings_into(problems: list[Problem]) -> Iterator[None]:
    """Report what a run would log, such as a quirk that was learned, or a tool that differs from `sgr.lock`."""

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            problems.append(Problem("--live", record.getMessage(), warning=True))

    logger, handler = logging.getLogger("sgr_core"), Collector(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
