"""What an eval found."""

import re
from typing import Any
from xml.etree import ElementTree

from pydantic import Field

from sgr_core.events import Data, Usage

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Check(Data):
    name: str
    passed: bool
    score: float
    reason: str = ""


class Trial(Data):
    """One run of one case."""

    case: str
    repeat: int
    where: str  # the case's file and line
    metadata: dict[str, Any] = {}
    run_id: str
    status: str
    passed: bool = False
    answer: str | None = None
    error: str | None = None  # why there is no answer
    checks: list[Check] = []
    scores: dict[str, float | None] = {}  # from the agent's own scorers, which decide nothing
    tools: list[str] = []  # as they were called, at any depth
    usage: Usage = Field(default_factory=Usage)
    judge_usage: Usage = Field(default_factory=Usage)
    seconds: float = 0.0

    @property
    def why(self) -> str:
        """The reason why it did not pass."""
        return self.error or "; ".join(f"{c.name}: {c.reason}" for c in self.checks if not c.passed)


class TargetReport(Data):
    """How one agent or workflow did on one model. Usage and seconds are sums over its trials."""

    label: str
    name: str
    model: str | None
    total: int
    passed: int
    pass_rate: float
    usage: Usage
    judge_usage: Usage
    seconds: float
    trials: list[Trial]

    @classmethod
    def of(cls, name: str, model: str | None, trials: list[Trial]) -> "TargetReport":
        passed = sum(trial.passed for trial in trials)
        return cls(
            label=f"{name} on {model}" if model else name,
            name=name,
            model=model,
            total=len(trials),
            passed=passed,
            pass_rate=passed / len(trials),
            usage=sum((trial.usage for trial in trials), Usage()),
            judge_usage=sum((trial.judge_usage for trial in trials), Usage()),
            seconds=round(sum(trial.seconds for trial in trials), 3),
            trials=trials,
        )


class Report(Data):
    """The result of an eval. `passed` says that every target's pass rate reached the threshold."""

    passed: bool
    threshold: float
    repeats: int
    targets: list[TargetReport]

    def junit(self) -> str:
        """Return JUnit XML, with a suite for each target, and a test for each trial."""
        root = ElementTree.Element("testsuites")
        for target in self.targets:
            errors = sum(trial.error is not None for trial in target.trials)
            failures = target.total - target.passed - errors
            counts = {"tests": target.total, "failures": failures, "errors": errors, "time": target.seconds}
            suite = _element(root, "testsuite", name=target.label, **counts)
            for trial in target.trials:
                name = trial.case if self.repeats == 1 else f"{trial.case}[{trial.repeat}]"
                test = _element(suite, "testcase", classname=target.label, name=name, time=trial.seconds)
                if not trial.passed:
                    fault = _element(test, "failure" if trial.error is None else "error", message=trial.why)
                    fault.text = f"{trial.where}\nrun {trial.run_id}\n{trial.answer or ''}"
        ElementTree.indent(root)
        xml: str = ElementTree.tostring(root, "utf-8", xml_declaration=True).decode()
        return _NOT_IN_XML.sub("\ufffd", xml) + "\n"


def _element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})
