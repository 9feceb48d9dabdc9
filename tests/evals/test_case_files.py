"""Case files as people save them."""

import json
from pathlib import Path

import pytest

from sgr_core import ConfigError, UsageError
from sgr_core.config.validate import build
from sgr_core.evals.cases import Suite, read_suite

CASES = [
    {"id": "7", "input": "Zoë\u2028🙂 ${HOME}", "exact": "4.10"},
    {"id": "2", "input": "b", "contains": ["true"]},
]
LINES = '{"id": 7, "input": "Zoë\u2028🙂 ${HOME}", "exact": 4.10}\n{"prompt": "b", "contains": [true]}\n'
YAML = '- id: 7\n  input: "Zoë\\L🙂 ${HOME}"\n  exact: 4.10\n- question: b\n  contains: [true]\n'


def read(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_suite(Path(name)).get("cases").plain()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", LINES),
        ("a.JSONL", "\ufeff\n" + LINES.replace("\n", " \r\n\r\n").rstrip()),
        ("a.ndjson", LINES.replace("\n", ",\n")),
        ("a.jsonl", "\n".join(json.dumps(case, indent=2) for case in CASES)),
        ("a.jsonl", "\n".join(json.dumps(case | {"judge": None, "x-note": 1}) for case in CASES)),
        ("a.json", json.dumps(CASES, indent="\t")),
        ("a.json", json.dumps({"cases": CASES})),
        ("a.yaml", YAML),
        ("a.yml", "\ufeff# cases\r\n---\r\ncases:\r\n" + YAML.replace("\n", "\r\n")),
    ],
)
def test_every_form_reads_the_same(name, text):
    assert read(name, text) == CASES


def test_defaults_lie_under_each_case():
    text = "defaults: {context: {org: A, lang: en}, tools: a}\ncases:\n- {input: x, context: {org: B}, tools: []}"
    assert read("a.yaml", text) == [
        {"id": "1", "input": "x", "context": {"org": "B", "lang": "en"}, "tools": []}
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.yaml",
            "- input: a\n  contain: b",
            "a.yaml:2: unknown key cases[0].contain; did you mean 'contains'?",
        ),
        ("a.yaml", "- input: a\n- exact: b", "a.yaml:2: this case has no `input`"),
        ("a.yaml", "- input: a\n  contains:", "a.yaml:2: cases[0].contains should have at least 1"),
        ("a.yaml", "- input: a\n  exact: #1", "a.yaml:2: cases[0].exact should have at least 1"),
        ("a.yaml", "- input: a\n  regex: '('", "a.yaml:2: cases[0].regex is not a regular expression"),
        (
            "a.yaml",
            "- {id: a, input: a}\n- {id: a, input: b}",
            "a.yaml:2: the case on line 1 has the id 'a' too",
        ),
        (
            "a.yaml",
            "- input: a\n  tools: [{a: 1}]",
            "a.yaml:2: cases[0].tools[0] should be a tool's name, or",
        ),
        (
            "a.yaml",
            "threshold: 90\ncases: [{input: a}]",
            "a.yaml:1: threshold should be less than or equal to 1",
        ),
        ("a.yaml", "- What is 2 + 2?", "a.yaml:1: cases[0] should be a block"),
        ("a.yaml", "# nothing", "a.yaml:1: there is no case"),
        ("a.jsonl", "", "a.jsonl:1: there is no case"),
        ("a.jsonl", '{"input": "a"}\n\n{"input": "b", "exakt": 1}', "a.jsonl:3: unknown key"),
        ("a.jsonl", '{"input": "a"}\n{"input": "b"\n{"input": "c"}', "a.jsonl:2: is not valid JSON"),
        ("a.jsonl", "{'input': 'a'}", "with double quotes"),
        ("a.jsonl", '{"input": "a", "input": "b"}', "a.jsonl:1: 'input' is given twice"),
        ("a.jsonl", '{"input": "a", "exact": null}', "a.jsonl:1: `exact` is null"),
        ("a.jsonl", "```json\n{}\n```", "before '```json'"),
        ("a.jsonl", '"a"', "a.jsonl:1: a case should be a JSON object"),
        pytest.param("a.jsonl", '{"input":' + "[" * 100_000, "nested deeper", id="deep"),
        pytest.param("a.jsonl", " " * 3_000_000, "over the limit", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_line(name, text, message):
    with pytest.raises(ConfigError) as raised:
        read(name, text)
    assert message in str(raised.value)


def test_another_encoding_or_no_file():
    with pytest.raises(ConfigError, match="save the file as UTF-8"):
        read("a.jsonl", LINES, "utf-16")
    with pytest.raises(UsageError, match="no such file"):
        read_suite(Path("none.yaml"))


def test_cases_in_csv():
    text = '\ufeffID;Question;regex;tools;context.org;approve\r\n07;"a;b";[0-9];"[""x"", ""y""]";A;\r\n;c;d;;;TRUE\r\n'
    first, second = read("a.csv", text)
    assert first == {
        "id": "07",
        "input": "a;b",
        "regex": "[0-9]",
        "tools": ["x", "y"],
        "context": {"org": "A"},
    }
    assert second.keys() == {"id", "input", "regex", "approve"}
    assert build(read_suite(Path("a.csv")), Suite).cases[1].approve is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input,exact\na,b\nc,\n", "a.csv:3: `exact` is empty"),
        ("input,contans\na,b\n", "a.csv:2: .*did you mean 'contains'"),
        ("input,exact\na,b,c\n", "a.csv:2: this row has 3 cells"),
        ("input,Input\na,b\n", "`input` is given twice"),
    ],
)
def test_a_mistake_in_csv_is_named_with_its_line(text, message):
    with pytest.raises(ConfigError, match=message):
        read("a.csv", text)
