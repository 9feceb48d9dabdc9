import pytest

from sgr_core.testing import call, say
from tests.support import last_message


@pytest.fixture
def told(runtime, config, model):
    """Runs an agent that calls one tool once, and gives what its model was told."""

    async def result_of(entry, name, /, **arguments):
        config.agents["a"] = {"base_class": "ToolCallingAgent", "tools": [entry]}
        model.script += [call(name, **arguments), say("DONE")]
        assert (await runtime.run("a", "Go.", context={"org": "acme"})).answer == "DONE"
        return last_message(model)

    return result_of
