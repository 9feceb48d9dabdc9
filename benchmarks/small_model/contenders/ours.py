from contenders import BASE_URL, OPTIONS, QUESTION, TOOLS, report
from sgr_core import AgentDefinition, Config, Runtime

strategy, *rest = OPTIONS
# The settings of a `local:` model, which cannot be used here since the requests go through the meter.
config = Config(
    llm={"base_url": BASE_URL, "model": "local", "temperature": 0, "quirks": {"strict": False}},
    execution={"small_model": rest != ["uncoached"], "logs_dir": None},
    storage={"url": "memory"},
)
config.agents["agent"] = AgentDefinition("agent", base_class=strategy, tools=TOOLS)
report(Runtime(config).run_sync("agent", QUESTION).answer)
