"""A toolset of the user's own, named in YAML, and the outcomes that a tool can return."""

from pathlib import Path

import pytest

from sgr_core import Config, ConfigError, Finish, Question, Runtime
from sgr_core.testing import call, say
from tests.support import last_message

NOTES = '''
from sgr_core import Toolset

class Notes(Toolset):
    file: str

    def tools(self):
        return [self.read, self.write]

    def instructions(self):
        return "Keep notes short."

    def read(self) -> str:
        """Read the notes."""
        return (self.base_dir / self.file).read_text()

    def write(self, text: str) -> str:
        """Replace the notes."""
        (self.base_dir / self.file).write_text(text)
        return "saved"

class Remote(Toolset):
    async def open(self):
        self.note("open")

    async def list_tools(self, context):
        def hello() -> str:
            """Greet."""
            return f"hello {context['user']}"
        return [hello]

    async def close(self):
        self.note("close")

    def note(self, what):
        with open("lifecycle", "a") as file:
            file.write(what + " ")
'''
SETS = "tools:\n  notes: {base_class: notes.Notes, file: notes.txt}\n  far: {base_class: notes.Remote}\n"


@pytest.fixture
def load(project):
    def loaded(tools, sets=SETS):
        agents = f"{sets}agents:\n  a: {{base_class: ToolCallingAgent, tools: {tools}}}\n"
        project(notes_py=NOTES, agents_yaml=agents)
        return Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml"))

    return loaded


def offered(model):
    return [tool["function"]["name"] for tool in model.requests[0]["tools"]]


async def test_its_tools_and_instructions_reach_the_model_and_are_recorded(load, model):
    model.script += [call("notes_write", text="milk"), call("notes_read"), say("done")]
    async with load("[notes]") as runtime:
        result = await runtime.run("a", "go")
        (event,) = [event for event in await runtime.events(result.run_id) if event.type == "tools_offered"]
    assert offered(model) == ["notes_read", "notes_write", "final_answer"]
    assert last_message(model) == Path("notes.txt").read_text() == "milk"
    assert event.instructions == "Keep notes short."
    assert event.instructions in model.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize("tools", ["[notes.read]", "['notes.r*']"])
async def test_naming_some_of_its_tools_leaves_out_the_others(load, model, tools):
    model.script += [say("done")]
    async with load(tools) as runtime:
        await runtime.run("a", "go")
    assert offered(model) == ["notes_read", "final_answer"]


async def test_one_tool_gets_a_policy_and_another_process_goes_on(load, model):
    tools = "[notes, {notes.write: {policy: {approval: required}}}]"
    model.script += [call("notes_write", text="milk"), say("done")]
    async with load(tools) as runtime:
        (item,) = (await runtime.run("a", "go", run_id="r")).pending
    assert "notes_read" in offered(model) and not Path("notes.txt").exists()
    async with load("[]") as runtime:
        assert (await runtime.resume("r", approvals={item.id: True})).answer == "done"
    assert Path("notes.txt").read_text() == "milk"


async def test_it_is_opened_once_and_lists_its_tools_for_each_run(load, model):
    async with load("[far]") as runtime:
        for user in ("Ann", "Bo"):
            model.script += [call("far_hello"), say("done")]
            await runtime.run("a", "go", context={"user": user})
            assert last_message(model) == f"hello {user}"
    assert Path("lifecycle").read_text() == "open close "


async def test_a_workflow_calls_one_of_its_tools(load):
    steps = "workflows:\n  w: {steps: [{id: a, tool: notes.write, args: {text: hi}}, {id: b, tool: notes.read}]}\n"
    async with load("[]", SETS + steps) as runtime:
        assert (await runtime.run_workflow("w")).output == "hi"


@pytest.mark.parametrize(
    ("tools", "sets", "told"),
    [
        ("[notes.raed]", SETS, "agents.yaml:5: the toolset 'notes' has no tool 'raed'; did you mean 'read'?"),
        ("[notes]", SETS.replace("file:", "fiel:"), "agents.yaml:2: notes has no setting 'fiel'"),
        ("[{notes.read: {file: x}}]", SETS, "takes a `policy` and no kwargs"),
    ],
)
async def test_a_mistake_is_reported_at_its_line(load, tools, sets, told):
    async with load(tools, sets) as runtime:
        with pytest.raises(ConfigError) as raised:
            await runtime.run("a", "go")
    assert told in str(raised.value)


async def test_a_tool_asks_and_finishes_by_what_it_returns(config, runtime, model):
    def ask():
        return Question("Which city?")

    def book(city: str):
        return Finish(f"booked {city}", failed=city == "Atlantis")

    config.agents["a"] = {"tools": [ask, book]}
    model.script += [call("ask"), call("book", city="Lisbon"), call("book", city="Atlantis")]
    (item,) = (await runtime.run("a", "go", run_id="r")).pending
    assert item.question == "Which city?"
    assert (await runtime.resume("r", answers={item.id: "Lisbon"})).answer == "booked Lisbon"
    assert (await runtime.run("a", "go")).error == "the agent gave up: booked Atlantis"
