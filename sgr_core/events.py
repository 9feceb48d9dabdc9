"""Everything that can happen in a run. A run is an append-only list of these, and nothing else is stored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from sgr_core._text import Json

Status = Literal["running", "waiting", "completed", "failed", "cancelled"]
CHILD_MARK = "~"  # a child run's id is its parent's id, this mark, and the id of the call that started it
CLIENT_TOOLSET = "client_tools"  # the toolset of the tools that a request brings
CLIENT_TOOL = "client_tool"  # in the `state` of a `ToolAsked`: the name of the one whose result is awaited


class Data(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Usage(Data):
    """Tokens and cost. `prompt_tokens` includes those that were read from or written to a cache."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    total_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    model_calls: int = 0
    cost: float = 0.0
    estimated: bool = False  # a server reported no usage, so characters were counted
    unpriced: bool = False  # a model had no price, so the cost is unknown: `cost` is only what is known of it

    @property
    def known_cost(self) -> float | None:
        """The cost, or None if a model had no price."""
        return None if self.unpriced else self.cost

    @property
    def cost_text(self) -> str:
        """The cost as it is shown to people."""
        if not self.unpriced:
            return f"{self.cost:.4f}"
        return f"unknown (over {self.cost:.4f})" if self.cost else "unknown"

    def __add__(self, other: "Usage") -> "Usage":
        sums = {name: value + other.__dict__[name] for name, value in self.__dict__.items()}
        return Usage(**sums | {flag: bool(sums[flag]) for flag in ("estimated", "unpriced")})


class Source(Data):
    """A page that a run found or read. Answers cite it as [number]."""

    number: int
    url: str
    title: str | None = ""
    snippet: str = ""
    full_content: str = ""
    char_count: int = 0

    def __str__(self) -> str:
        return f"[{self.number}] {self.title or 'Untitled'} - {self.url}"


class Fact(Data):
    """Something that an agent has remembered about an owner."""

    id: str
    text: str
    created: float  # seconds since 1970


class Call(Data):
    """A request to run one tool."""

    id: str = ""  # from the journal position, or a workflow step's id
    tool: str
    arguments: Json = Field(default_factory=dict)
    problem: str | None = None  # why it cannot be run; the model is told
    provider_id: str | None = None
    echo: Json = Field(default_factory=dict)  # fields that the provider wants back with the call


class Pending(Data):
    """Something that waits for a person."""

    id: str
    kind: Literal["approval", "clarification", "in_doubt"]
    run_id: str  # the run that asks: this one, or a child of it
    tool: str | None = None
    arguments: Json = {}
    question: str | None = None
    preview: str | None = None  # what the tool says the call would do, such as a diff
    approver: Literal["admin", "owner"] = "admin"  # `owner` lets the run's owner decide it too
    expires_at: float | None = None  # when an approval is denied if nobody has decided, in seconds since 1970
    result_schema: Json | None = None  # the type of the result that a person may give for a call in doubt

    @property
    def is_client_call(self) -> bool:
        """Whether it asks for the result of a call to one of the tools that the run's request brought."""
        return self.kind == "clarification" and self.tool is not None

    @property
    def is_for_owner(self) -> bool:
        """Whether the run's owner may decide it, and not only an administrator."""
        return self.kind == "clarification" or (self.kind == "approval" and self.approver == "owner")


class BaseEvent(Data):
    run_id: str = ""
    seq: int = 0  # the position in the run, from 1; 0 for a live event that is not stored
    at: float = 0.0  # seconds since 1970


class RunStarted(BaseEvent):
    type: Literal["run_started"] = "run_started"
    kind: Literal["agent", "workflow"] = "agent"
    name: str
    fingerprint: str = ""  # of the request, to refuse the same run id with other input
    clock: str = ""  # the local time, for prompts
    messages: list[Json] = []
    input: Any = None  # a workflow's
    history: list[Json] = []  # what the thread remembered
    history_runs: list[str] = []  # for each message of `history`, the run that it came from, if known
    handoff: str | None = None  # the agent that the thread was last handed to, which takes this run at once
    context: Json = {}
    thread_id: str | None = None
    resource_id: str | None = None
    previous_run_id: str | None = None  # the run whose conversation it continues, in place of a thread
    forked_from: str | None = None
    copied: int | None = None  # how many of the next events a fork copied
    door: str | None = None  # the entry point, such as the server, that resumes it after a restart
    definition: Json = {}  # resolved, and without secrets
    team: dict[str, Json] = {}  # the definitions of the agents that it can reach
    options: Json = {}  # the part of the definition that this run's options gave,
    overrides: Json = {}  # and the part, of the team's too, that command-line flags gave


class RunResumed(BaseEvent):
    type: Literal["run_resumed"] = "run_resumed"
    children_until: float = 0.0  # after an interruption: the time of the last event of its children


# The remote tools that are behind tool search, by toolset and name, each with its hints, such as `read_only`.
HiddenTools = dict[str, dict[str, list[str]]]


class HandedOff(BaseEvent):
    """Another agent has the conversation from here on. Its definition is in the first event's `team`."""

    type: Literal["handed_off"] = "handed_off"
    agent: str


class FactsRecalled(BaseEvent):
    """What the model is shown of the facts that were remembered about the run's owner."""

    type: Literal["facts_recalled"] = "facts_recalled"
    facts: list[str] = []


class ToolsOffered(BaseEvent):
    """The tools that the model is shown from here on. Code and MCP servers can change them between resumes."""

    type: Literal["tools_offered"] = "tools_offered"
    tools: list[Json]  # name, description and schema
    instructions: str = ""  # what their toolsets add to the system prompt
    hidden: HiddenTools | None = None  # None means the same as before


class Delta(BaseEvent):
    """A piece of the reply that the model is writing. Live readers get it; the journal does not."""

    type: Literal["delta"] = "delta"
    kind: Literal["answer", "reasoning"]
    text: str
    offset: int = 0  # how much of this kind came before it in the same reply


class ModelReplied(BaseEvent):
    type: Literal["model_replied"] = "model_replied"
    step: int
    prelude: bool = False  # the reasoning half of a two-call step
    model: str
    thought: str = ""
    calls: list[Call] = Field(default_factory=list)
    text: str = ""  # a reply that could not be used,
    problem: str | None = None  # and what the model is told about it
    echo: Json = Field(default_factory=dict)  # fields that the provider wants back with the message
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0.0
    response: Json = Field(default_factory=dict)  # for traces: its `id`, `finish_reason` and `settings`


class ModelRetried(BaseEvent):
    """A model call failed and is made again. Its deltas are void."""

    type: Literal["model_retried"] = "model_retried"
    reason: str
    delay: float = 0.0
    usage: Usage | None = None  # what the server reported for the failed call


class ModelSwitched(BaseEvent):
    """The run moved to another of its models, and stays there. The last call's deltas are void."""

    type: Literal["model_switched"] = "model_switched"
    index: int
    model: str
    reason: str
    usage: Usage | None = None  # what the server reported for the failed call


class Compacted(BaseEvent):
    """From here on the model sees less of the old steps. The journal keeps them whole."""

    type: Literal["compacted"] = "compacted"
    dropped: int = 0  # turns left out, counted from the first
    shortened: int = 0  # turns whose results are cut to a stub, counted from the first
    result_limit: int | None = None  # characters kept of the other results
    without_history: bool = False  # the thread's earlier messages are left out
    without_media: int = 0  # the results up to this position in the run lose their images and files
    reply_limit: int | None = None  # a lower `max_tokens`
    summary: str = ""  # what a model made of the turns that are left out
    usage: Usage | None = None  # of the model call that wrote it


class ToolStarted(BaseEvent):
    """Committed before the tool runs. Without a `ToolFinished` after it, the call is in doubt."""

    type: Literal["tool_started"] = "tool_started"
    call_id: str
    tool: str
    arguments: Json | None = None  # only where no `ModelReplied` holds them
    child_id: str | None = None
    tool_id: str = ""  # the stable id, if that is not `tool`
    fingerprint: str = ""  # of the tool's code and arguments, unless repeating the call is harmless
    owner: str = ""  # the process that makes this attempt, if the tool can recover

    @property
    def is_client_call(self) -> bool:
        return self.tool_id.startswith(f"{CLIENT_TOOLSET}.")


class ToolProgress(BaseEvent):
    """What a running tool says of its progress. Live readers get it; the journal does not."""

    type: Literal["tool_progress"] = "tool_progress"
    call_id: str
    tool: str
    text: str


class ToolReturned(BaseEvent):
    call_id: str
    tool: str
    content: str = ""
    sources: list[Source] = Field(default_factory=list)  # new or changed
    changes: Json = Field(default_factory=dict)  # to the rest of the context


class ToolAsked(ToolReturned):
    """The tool put a question to the user. Their answer will be its result, unless it has a `state`."""

    type: Literal["tool_asked"] = "tool_asked"
    state: Any = None  # if set, the tool is called again with this and the answer

    @property
    def client_tool(self) -> str | None:
        return self.state.get(CLIENT_TOOL) if isinstance(self.state, dict) else None


class ToolFinished(ToolReturned):
    type: Literal["tool_finished"] = "tool_finished"
    outcome: Literal["ok", "error", "refused", "unknown"] = "ok"
    is_json: bool = False
    omitted: str = ""  # the middle of an over-long result, which the model can read in pages
    ends_run: Literal["completed", "failed"] | None = None  # then `content` is the answer
    usage: Usage | None = None  # a child run's
    attachments: list[Json] = Field(default_factory=list)  # images and files, as parts of a chat message
    handoff: str | None = None  # the agent that takes over once the step's other calls have finished
    stop: str | None = None  # the reason of a `Stop` that this call caused
    # Of a child run, at any depth: the ids of the tools that it called,
    called: list[str] = Field(default_factory=list)
    # and the fingerprints of the calls whose outcome stayed unknown.
    doubts: list[str] = Field(default_factory=list)


class Decided(BaseEvent):
    type: Literal["decided"] = "decided"
    pending_id: str
    approved: bool = True
    text: str | None = None  # an answer, the known result of a call in doubt, or why it was denied
    by: str = ""  # who decided


class RunStopped(BaseEvent):
    """The run has ended or waits. No process executes it after this event."""

    usage: Usage = Field(default_factory=Usage)  # of the run and its children


class RunWaiting(RunStopped):
    type: Literal["run_waiting"] = "run_waiting"
    pending: list[Pending]


class RunCompleted(RunStopped):
    type: Literal["run_completed"] = "run_completed"
    answer: str
    output: Any = None
    scores: dict[str, float | None] = {}  # None where the scorer failed
    agent: str | None = None  # the one that answered, if the run was handed to it


class RunFailed(RunStopped):
    type: Literal["run_failed"] = "run_failed"
    error: str
    final: bool = False  # resuming would not help
    at_input: bool = False  # a processor refused the input, which is not stored
    steps: list[str] = []  # the workflow steps to try again on a resume
    no_request: bool = False  # it failed while no request to a model was under way
    last_call: Usage | None = None  # of a model call that has no event of its own, since it ended the run


class RunCancelled(RunStopped):
    type: Literal["run_cancelled"] = "run_cancelled"


Event = (
    RunStarted
    | RunResumed
    | HandedOff
    | FactsRecalled
    | ToolsOffered
    | Delta
    | ModelReplied
    | ModelRetried
    | ModelSwitched
    | Compacted
    | ToolStarted
    | ToolProgress
    | ToolAsked
    | ToolFinished
    | Decided
    | RunWaiting
    | RunCompleted
    | RunFailed
    | RunCancelled
)
RunOutcome = RunWaiting | RunCompleted | RunFailed | RunCancelled

_STATUS: dict[str, Status] = {
    "run_waiting": "waiting",
    "run_completed": "completed",
    "run_failed": "failed",
    "run_cancelled": "cancelled",
}
_EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Event, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


def child_id(run_id: str, call_id: str) -> str:
    return f"{run_id}{CHILD_MARK}{call_id}"


def root_id(run_id: str) -> str:
    """Return the id of the run at the top of the tree that a run is in."""
    return run_id.partition(CHILD_MARK)[0]


def as_agent(started: RunStarted, agent: str | None) -> RunStarted:
    """Return a run's first event with the name and the definition of an agent that the run was handed to."""
    if agent in (None, started.name):
        return started
    return started.model_copy(update={"name": agent, "definition": started.team[agent or ""]})


def is_copied(started: RunStarted, event: Event) -> bool:
    """Tell whether a fork copied the event from another run."""
    if started.copied is None:  # in older runs, only the time of the write shows it
        return bool(started.forked_from) and event.at == started.at
    return event.seq <= started.copied + 1


def was_refused_at_input(started: RunStarted, last: Event) -> bool:
    # In older runs, only the time of the write shows it.
    return isinstance(last, RunFailed) and (last.at_input or (last.seq == 2 and last.at == started.at))


def without_past_stops(events: list[Event], last: Event) -> list[Event]:
    """Leave out the stops that the run has since gone on from, which a reader would take for the end."""
    return [event for event in events if event is last or not isinstance(event, RunStopped)]


def status_after(event: Event) -> Status:
    return _STATUS.get(event.type, "running")


def encode(event: Event) -> str:
    """Return the stored form: JSON without the position, and without the fields that have their default."""
    fields = event.model_dump_json(exclude={"run_id", "seq"}, exclude_defaults=True)
    return f'{{"type":"{event.type}",{fields[1:]}' if fields != "{}" else f'{{"type":"{event.type}"}}'


def decode(run_id: str, seq: int, stored: str) -> Event:
    event = _EVENT.validate_json(stored)
    event.run_id, event.seq = run_id, seq
    return event
