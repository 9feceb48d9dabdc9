"""The loop. It reads the state, does the one thing that is due, and records it; so a resume is no special case."""

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import GAVE_UP, text_of
from sgr_core.agents import Strategy
from sgr_core.loop.facts import recall_facts
from sgr_core.loop.limits import limit_reached
from sgr_core.loop.offered_tools import OfferedTools
from sgr_core.loop.run import Run
from sgr_core.loop.tool_call import call_tools
from sgr_core.tools.serialize import value_of


async def run_agent(run: Run) -> ev.RunOutcome:
    """Go on until the run ends or has to wait for a person."""
    state = run.state
    strategy, tools = _set_up(run)
    while True:
        if pending := await call_tools(run, state.open_calls):
            return ev.RunWaiting(pending=pending)
        if state.ending:
            return await _conclude(run, state.ending)
        if state.handoff_due:
            await run.services.hand_off(run, state.handoff_due)
            strategy, tools = _set_up(run)
        if failure := limit_reached(run):
            return failure
        await recall_facts(run)
        await tools.refresh()
        await run.commit()
        run.check_may_act()
        run.record(await run.services.call_model(run, strategy))


def _set_up(run: Run) -> tuple[Strategy, OfferedTools]:
    loaded = run.tools
    strategy = run.agent.strategy.for_run(run)  # it may choose tools of its own
    return strategy, OfferedTools(run, reloads=run.tools is loaded)


async def _conclude(run: Run, ending: ev.ToolFinished) -> ev.RunOutcome:
    answer, started = ending.content, run.state.started
    if ending.ends_run == "failed":
        return ev.RunFailed(error=f"{GAVE_UP}: {answer}")
    if run.agent.scorers or started.thread_id:
        await run.commit()  # a user's code comes next, and may take long
    question = text_of(started.messages[-1].get("content"))
    scores = await hooks.score(run.agent.scorers, answer, question, run.context())
    if started.thread_id:
        await run.services.save_history(run, answer)
    output = value_of(ending) if ending.is_json or run.agent.output else None
    return ev.RunCompleted(answer=answer, output=output, scores=scores, agent=run.state.agent)
