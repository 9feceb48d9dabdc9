"""The pages of definitions: settings with their origins, tools, and what an agent or workflow is made of."""

from dataclasses import dataclass, field

from fastapi import Response

from sgr_core._text import Json
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.config import Config
from sgr_core.config.secrets import masked
from sgr_core.diagnostics.explain import explained, explained_workflow
from sgr_core.server.studio.page import Visit, Visiting, pages
from sgr_core.tools.toolbox import remote_source

router = pages()


@dataclass
class Member:
    """An agent in the drawing of a team."""

    name: str
    description: str
    below: list["Member"] = field(default_factory=list)
    is_repeat: bool = False  # it is drawn in full elsewhere


@router.get("/agents")
async def show_first_agent(visit: Visiting) -> Response:
    return await show_agent(next(iter(specs.agents_of(visit.service.config))), visit)


@router.get("/agents/{name:path}")
async def show_agent(name: str, visit: Visiting) -> Response:
    agent, config = _bound(visit, "agent", name), visit.service.config
    team, remote = _team(config, name, set()), await _remote_tools(visit, agent)
    return await _page(visit, agent, settings=explained(config, name), team=team, remote=remote)


@router.get("/workflows/{name:path}")
async def show_workflow(name: str, visit: Visiting) -> Response:
    workflow = _bound(visit, "workflow", name)
    steps = workflow.spec.get("workflow", "steps")
    shown = masked(steps, ("workflow", "steps")) if steps.items else []
    settings = explained_workflow(visit.service.config, name)
    return await _page(visit, workflow, settings=settings, steps=shown, step_nodes=steps.items)


def _bound(visit: Visit, kind: str, name: str) -> Runnable:
    visit.caller.require(visit.caller.sees_definitions, "read definitions")
    builder = visit.service.supervisor.builder
    return builder.build(builder.spec(kind, name))


async def _page(visit: Visit, bound: Runnable, **values: object) -> Response:
    config = visit.service.config
    names = {"agents": list(specs.agents_of(config)), "workflows": list(config.workflows)}
    return await visit.page("agent", bound=bound, functions=specs.functions_in(bound.spec), **names, **values)


def _team(config: Config, name: str, drawn: set[str]) -> Member:
    tree = specs.find_agent(config, name).tree(config)
    member = Member(name, masked(tree.get("description"), ("description",)) or "", is_repeat=name in drawn)
    drawn.add(name)
    if not member.is_repeat:
        member.below = [_team(config, node.value, drawn) for node in tree.get("agents").items]
    return member


async def _remote_tools(visit: Visit, agent: Runnable) -> list[Json]:
    """As the latest run was offered them. Looking at a page starts no server."""
    if not (remote := {toolset.name for toolset in agent.toolsets if toolset.is_remote}):
        return []
    for info in await visit.runs(5, name=agent.config.name):
        if offered := (await visit.service.state(visit.caller, info.run_id)).offered:
            return [
                tool | {"toolset": remote_source(tool)}
                for tool in offered
                if (remote_source(tool) or [""])[0] in remote
            ]
    return []
