"""The loop. It reads the state, does the one thing that is due, and records it; so a resume is no special case."""

from sgr_core import events as ev
from sgr_core import hooks
from sgr_core._text import text_of
from sgr_core.loop.limits import is_last_step, limit_reached
from sgr_core.loop.run import Run
from sgr_core.loop.thread_history import save_history
from sgr_core.loop.tool_call import call_tools
from sgr_core.loop.tool_result import value_of


async def run_agent(run: Run) -> ev.RunOutcome:
    """Go on until the run ends or has to wait for a person."""
    state, strategy = run.state, run.agent.strategy.for_run(run)
    while True:
        if pending := await call_tools(run, state.open_calls):
            return ev.RunWaiting(pending=pending)
        if state.ending:
            return await conclude(run, state.ending)
        if failure := limit_reached(run):
            return failure
        await run.commit()
        run.record(await run.engine.ask(run, strategy, is_last_step(state, run.config)))


async def conclude(run: Run, ending: ev.ToolFinished) -> ev.RunOutcome:
    answer = ending.content
    if ending.ends_run == "failed":
        return ev.RunFailed(error=f"the agent gave up: {answer}")
    if run.agent.scorers or run.state.started.thread_id:
        await run.commit()  # a user's code comes next, and may take long
    question = text_of(run.state.started.messages[-1].get("content"))
    scores = await hooks.score(run.agent.scorers, answer, question, run.context())
    await save_history(run, answer)
    output = value_of(ending) if ending.is_json or run.agent.output else None
    return ev.RunCompleted(answer=answer, output=output, scores=scores)
