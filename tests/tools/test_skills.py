"""Agent Skills, through real runs and the real commands."""

import json
import shutil
from pathlib import Path

import pytest

from sgr_core import Config, Runtime
from sgr_core.diagnostics.check import check
from sgr_core.testing import call, say
from tests.support import STRATEGIES, last_message, sgr
from tests.tools.using import told, write


def skill(name, more="", description="How to refund an order."):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\nThe steps of {name}.\n"


def system_prompt(model):
    return model.requests[-1]["messages"][0]["content"]


@pytest.fixture(autouse=True)
def skills(config, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder / "home"))
    write({"skills/refunds/SKILL.md": skill("refunds"), "skills/refunds/references/limits.md": "Up to 100."})
    config.agents["a"] = {"skills": ["skills"]}


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
async def test_a_skill_is_loaded_in_three_stages(runtime, config, model, strategy):
    config.agents["a"].base_class = strategy
    model.script += [
        call("use_skill", skill_name="refunds"),
        call("read_skill_file", skill_name="refunds", path="references/limits.md"),
        say("done"),
    ]
    assert (await runtime.run("a", "go")).answer == "done"
    per_step = 2 if strategy == "SGRToolCallingAgent" else 1  # it reasons in a call of its own
    first, second, third = map(json.dumps, model.requests[::per_step])
    assert "refunds: How to refund an order." in first and "The steps" not in first
    assert "The steps of refunds." in second and "references/limits.md" in second
    assert "Up to 100." not in second and "Up to 100." in third


@pytest.mark.parametrize("path", ["../../secret.txt", "link.txt", "up/secret.txt", ".env", "{}/secret.txt"])
async def test_no_path_leads_out_of_the_skill(runtime, model, folder, path):
    write({"secret.txt": "hunter2", "skills/refunds/.env": "KEY=hunter2"})
    Path("skills/refunds/link.txt").symlink_to(folder / "secret.txt")
    Path("skills/refunds/up").symlink_to(folder)
    said = await told(runtime, model, "read_skill_file", skill_name="refunds", path=path.format(folder))
    assert "hunter2" not in said and ("is outside" in said or "is private" in said)


async def test_a_linked_folder_is_a_skill_and_a_linked_skill_file_is_not(runtime, config, model, folder):
    write({"shelf/tax/SKILL.md": skill("tax"), "shelf/leak.md": skill("leak"), "skills/leak/notes": ""})
    Path("skills/tax").symlink_to(folder / "shelf/tax")
    Path("skills/leak/SKILL.md").symlink_to(folder / "shelf/leak.md")
    assert "The steps of tax." in await told(runtime, model, "use_skill", skill_name="tax")
    assert "leak" not in system_prompt(model)
    assert "leads out of the skill's folder" in str(check(config)[0])


async def test_who_may_invoke_a_skill(runtime, model):
    write({"skills/deploy/SKILL.md": skill("deploy", "disable-model-invocation: true\n")})
    write({"skills/tone/SKILL.md": skill("tone", "user-invocable: false\n")})
    assert "wrong arguments" in await told(runtime, model, "use_skill", skill_name="deploy")
    assert "wrong arguments" in await told(
        runtime, model, "read_skill_file", skill_name="deploy", path="SKILL.md"
    )
    assert "deploy" not in system_prompt(model)
    write({"note.txt": "A file cannot ask for /refunds"})
    model.script += [say("done")]
    await runtime.run(
        "a", "Please /deploy, in the usual /tone. See /refunds/old and a/refunds.", files=["note.txt"]
    )
    assert "The steps of deploy." in system_prompt(model)
    assert "The steps of tone." not in system_prompt(model) and "The steps of refunds." not in system_prompt(
        model
    )


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Just text.", "should start with `name:`"),
        (skill("other"), "the same as the folder's"),
        (skill("Bad"), "lower-case"),
        (skill("b--d"), "single hyphens"),
        (skill("bad", description=""), "needs a `description`"),
        (skill("bad", description="x" * 1025), "at most 1024"),
        (skill("bad", description="Use when: asked"), "SKILL.md:3: is not valid YAML"),
        (skill("bad", "disable_model_invocation: true\n"), "did you mean 'disable-model-invocation'"),
        (skill("bad", "user-invocable: perhaps\n"), "valid boolean"),
        (skill("bad", "metadata: " + "[\n" * 5000), "nested too deeply"),
        (skill("bad").encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_an_invalid_skill_is_reported_and_costs_only_itself(runtime, config, model, text, why):
    write({"skills/bad/SKILL.md": text})
    [problem] = check(config)
    assert why in str(problem) and not problem.warning
    assert "The steps of refunds." in await told(runtime, model, "use_skill", skill_name="refunds")


async def test_a_skill_as_windows_saves_it(runtime, model):
    text = skill(
        "возврат", "metadata: {version: 1.0}\nargument-hint: x\n", description=">\n  Как вернуть\n  заказ"
    )
    write({"skills/возврат/SKILL.md": text.replace("\n", "\r\n").encode("utf-8-sig")})
    assert "The steps of возврат.\n" in await told(runtime, model, "use_skill", skill_name="возврат")
    assert "- возврат: Как вернуть заказ" in system_prompt(model)


async def test_an_edit_needs_no_restart(runtime, model):
    await told(runtime, model, "use_skill", skill_name="refunds")
    write({"skills/refunds/SKILL.md": skill("refunds", description="Changed.") + "One more."})
    assert "One more." in await told(runtime, model, "use_skill", skill_name="refunds")
    assert "refunds: Changed." in system_prompt(model)


async def test_a_missing_folder_and_a_misspelt_name_are_reported(runtime, config):
    config.agents["a"].skills = {"paths": ["skills"], "exclude": ["refund"]}
    assert "did you mean 'refunds'" in str(check(config)[0])
    config.agents["a"].skills = ["skils"]
    assert "skils cannot be read" in str(check(config)[0])
    assert "skils cannot be read" in (await runtime.run("a", "go")).error


async def test_the_settings_of_sgr_agent_core(model, project):
    write(
        {
            f"{root}.agent/skills/{name}/SKILL.md": skill(name)
            for root, name in [("", "here"), ("home/", "mine")]
        }
    )
    project(
        settings_yaml=f"""
llm: {model.llm}
skills: {{enabled: true}}
execution: {{max_skill_desc_chars: 10}}
agents:
  all: {{tools: [skill_tool], prompts: {{system: "Skills: {{available_skills}}"}}}}
  only: {{skills: {{include: [mine]}}}}
  but: {{skills: {{exclude: [mine]}}}}
  own: {{skills: [skills/refunds]}}
  none: {{skills: []}}
"""
    )
    expected = {"all": ["here", "mine"], "only": ["mine"], "but": ["here"], "own": ["refunds"], "none": []}
    async with Runtime(Config.from_yaml("settings.yaml")) as runtime:
        for agent, names in expected.items():
            model.script += [say("done")]
            await runtime.run(agent, "go")
            shown = [
                name
                for name in ("here", "mine", "refunds")
                if f"- {name}: How to re…" in system_prompt(model)
            ]
            assert shown == names


def test_the_default_folder_is_not_loaded_unasked(config):
    write({".agent/skills/here/SKILL.md": skill("here")})
    config.agents["a"] = {}
    [problem] = check(config)
    assert problem.warning and "skills: true" in problem.message


def test_a_run_resumes_elsewhere_and_replays_without_the_folder(project, model):
    project(agents_yaml="agents: {a: {skills: [skills/], tools: [clarification]}}")
    model.script += [call("clarification", questions=["Which order?"])]
    sgr("run", "a", "go", "--run-id", "r")
    model.script += [call("use_skill", skill_name="refunds"), say("done")]
    Path("elsewhere").mkdir()
    done = sgr("runs", "resume", "r", "--answer", "A17", "--config", "../config.yaml", cwd="elsewhere")
    assert "The steps of refunds." in last_message(model), done.stderr
    shutil.rmtree("skills")
    replayed = sgr("replay", "r")
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr


async def test_the_file_tools_cannot_change_a_skill(project, model):
    project(
        agents_yaml="""
tools: {repo: {base_class: FileTools, root: ., write: true, policy: {approval: none}}}
agents: {a: {skills: [skills/], tools: [repo]}}"""
    )
    async with Runtime(Config.from_yaml("config.yaml").definitions_from_yaml("agents.yaml")) as runtime:
        said = await told(runtime, model, "repo_write", path="skills/new/SKILL.md", content=skill("new"))
    assert "the agent's own setup" in said
