"""A user's own `Model` is named in YAML, and gets retries, fallbacks and accounting like a built-in one."""

import json

from sgr_core.testing import say
from tests.support import sgr

MODELS = """
from sgr_core import Model, ModelError, ModelResponse
from sgr_core.messages import ToolCall

class Adder(Model):
    failed = False

    async def complete(self, request, on_delta):
        if not self.failed:
            self.failed = True
            raise ModelError("not yet")
        last = request.messages[-1]
        if last.role == "tool":
            return ModelResponse(f"{request.endpoint.model}: {last.text}")
        return ModelResponse(calls=[ToolCall("calculator", {"expression": last.text})])

class Down(Model):
    async def complete(self, request, on_delta):
        raise ModelError("it is down", "fatal")

class NoModel:
    pass
"""


def agent(**llm):
    return json.dumps(
        {"agents": {"a": {"base_class": "ToolCallingAgent", "tools": ["calculator"], "llm": llm}}}
    )


def test_it_answers_with_no_key_and_is_retried(project, model):
    project(own_py=MODELS, agents_yaml=agent(base_class="own.Adder", model="mine", api_key=None))
    result = json.loads(sgr("run", "a", "6 * 7", "--json").stdout)
    assert (result["answer"], result["usage"]["estimated"], model.requests) == ("mine: 42", True, [])


def test_it_falls_back_to_a_built_in_adapter(project, model):
    project(own_py=MODELS, agents_yaml=agent(base_class="own.Down", fallbacks=[{"base_class": None}]))
    model.script.append(say("DONE"))
    assert sgr("run", "a", "Go.").stdout == "DONE\n"


def test_a_class_that_is_no_model_is_reported(project):
    project(own_py=MODELS, agents_yaml=agent(base_class="own.NoModel"))
    assert "agents.yaml:1: NoModel should be a subclass of Model" in sgr("check").stdout
