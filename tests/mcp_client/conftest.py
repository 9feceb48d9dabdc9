import pytest

from sgr_core.testing import say
from tests.support import last_message


@pytest.fixture
def told(runtime, model):
    async def result_of(reply, **options):
        model.script += [reply, say("DONE")]
        result = await runtime.run("a", "Go.", **options)
        assert result.answer == "DONE", result
        return last_message(model)

    return result_of
