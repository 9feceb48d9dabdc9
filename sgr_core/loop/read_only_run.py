"""A run as far as its events and its definition give it. That is enough to build its next model request."""

from sgr_core import events as ev
from sgr_core._text import Json
from sgr_core.agents.transcript import Transcript
from sgr_core.builder.agent import BuiltAgent, Runnable
from sgr_core.config.sections.agent import AgentConfig
from sgr_core.llm.endpoint import Endpoint
from sgr_core.llm.models import request_body
from sgr_core.loop.context_state import SharedContext
from sgr_core.state import State
from sgr_core.tools.attachments import prompt_of
from sgr_core.tools.context import AgentContext, Shared, context_of


class ReadOnlyRun:
    def __init__(self, built: Runnable, events: list[ev.Event], shared: Shared | None = None) -> None:
        self.id, self.events, self.state = events[0].run_id, events, State.of(events)
        self.shared = SharedContext(events, self.state, shared)
        self.switch_to(built)

    def switch_to(self, built: Runnable) -> None:
        """Go on with this agent's definition and tools."""
        self.built, self.tools, self.transcript = built, built.tools, Transcript()
        self.scrubber = built.scrubber.copy()  # it learns this run's own credentials

    @property
    def agent(self) -> BuiltAgent:
        """`built`, for code that never sees a workflow."""
        assert isinstance(self.built, BuiltAgent)
        return self.built

    @property
    def config(self) -> AgentConfig:
        return self.built.config

    @property
    def endpoint(self) -> Endpoint:
        return self.agent.endpoints[self.state.model_index % len(self.agent.endpoints)]

    @property
    def is_last_step(self) -> bool:
        """Whether the next step is the last that is allowed, in which the model may only answer."""
        return self.state.step == self.config.execution.max_iterations

    def context(self) -> AgentContext:
        """Make the context that a tool or a hook is given."""
        context, turns = context_of(self.state.started, self.shared.live.template), self.state.turns
        context.shared, context.clarifications_used = self.shared.live, len(self.state.questions)
        context.prompt = prompt_of(self.state.started.messages)
        if turns:
            context.iteration, context.current_step_reasoning = turns[-1].step, turns[-1].thought or None
        return context

    async def next_request_body(self) -> Json:
        """Build the body of the next model request, without sending it."""
        request = await self.agent.strategy.for_run(self).next_request(self, self.is_last_step)
        return request_body(request.model_request)
