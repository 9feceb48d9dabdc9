"""An object of the wrong kind gets a message, not an error from deep inside."""

import pytest

from sgr_core import Runtime
from sgr_core.errors import UsageError


async def test_a_path_for_a_config_and_a_definition_for_a_name_are_refused(config, runtime):
    config.agents["a"] = {}
    with pytest.raises(UsageError, match=r"pass Config\.from_yaml\(path\)"):
        Runtime("config.yaml")
    with pytest.raises(UsageError, match="give the agent's name"):
        await runtime.run(config.agents["a"], "hi")
    with pytest.raises(UsageError, match="give the workflow's name"):
        await runtime.run_workflow({"steps": []})
