"""The pages of what the config defines: agents and workflows, with their settings, tools and steps, and schedules."""

from dataclasses import dataclass, field

from fastapi import Response

from sgr_core._text import Json
from sgr_core.builder import specs
from sgr_core.builder.agent import Runnable
from sgr_core.config import Config
from sgr_core.config.secrets import masked
from sgr_core.diagnostics.explain import explained, explained_workflow
from sgr_core.server.studio.page import Visit, VisitDep, pages
from sgr_core.tools.toolbox import remote_source

router = pages()


@dataclass
class AgentNode:
    """An agent in the diagram of sub-agents."""

    name: str
    description: str
    children: list["AgentNode"] = field(default_factory=list)
    is_repeat: bool = False  # it is drawn in full elsewhere


@router.get("/agents")
async def show_first_agent(visit: VisitDep) -> Response:
    return await show_agent(next(iter(specs.agents_of(visit.service.config))), visit)


@router.get("/agents/{name:path}")
async def show_agent(name: str, visit: VisitDep) -> Response:
    agent, config = _build(visit, "agent", name), visit.service.config
    root, remote = _agent_tree(config, name, set()), await _remote_tools(visit, agent)
    return await _page(visit, agent, settings=explained(config, name), root=root, remote=remote)


@router.get("/workflows/{name:path}")
async def show_workflow(name: str, visit: VisitDep) -> Response:
    workflow = _build(visit, "workflow", name)
    steps = workflow.spec.get("workflow", "steps")
    shown = masked(steps, ("workflow", "steps")) if steps.items else []
    settings = explained_workflow(visit.service.config, name)
    return await _page(visit, workflow, settings=settings, steps=shown, step_nodes=steps.items)


@router.get("/schedules")
async def show_schedules(visit: VisitDep) -> Response:
    return await visit.page("schedules", schedules=await visit.service.schedules(visit.caller))


def _build(visit: Visit, kind: str, name: str) -> Runnable:
    visit.caller.require(visit.caller.sees_definitions, "read definitions")
    builder = visit.service.supervisor.builder
    return builder.build(builder.spec(kind, name))


async def _page(visit: Visit, built: Runnable, **values: object) -> Response:
    config = visit.service.config
    names = {"agents": list(specs.agents_of(config)), "workflows": list(config.workflows)}
    return await visit.page("agent", built=built, functions=specs.functions_in(built.spec), **names, **values)


def _agent_tree(config: Config, name: str, drawn: set[str]) -> AgentNode:
    tree = specs.find_agent(config, name).tree(config)
    entry = AgentNode(name, masked(tree.get("description"), ("description",)) or "", is_repeat=name in drawn)
    drawn.add(name)
    if not entry.is_repeat:
        entry.children = [_agent_tree(config, node.value, drawn) for node in tree.get("agents").items]
    return entry


async def _remote_tools(visit: Visit, agent: Runnable) -> list[Json]:
    """Return the remote tools that the latest run of `agent` was offered, so that a page never starts a server."""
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
