"""The templates in workflows and permissions. Only what the author wrote is rendered, and never a value."""

import contextlib
import functools
import inspect
import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

from sgr_core._text import Json, suggest
from sgr_core.config.tree import Node
from sgr_core.errors import Problem, SgrError, describe

if TYPE_CHECKING:
    import jinja2

_ONE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\{\{|\}\}).)*)\}\}\s*", re.DOTALL)


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2.sandbox

    class Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            """Data wins over methods, so that `input.items` is the value under that key."""
            if isinstance(obj, dict) and attribute in obj:
                return obj[attribute]
            return super().getattr(obj, attribute)

    sandbox = Sandbox(undefined=jinja2.StrictUndefined, finalize=_printed)
    # A resumed workflow evaluates its templates again, and must get the same values.
    del sandbox.filters["random"], sandbox.globals["lipsum"]
    return sandbox


def _printed(value: Any) -> Any:
    """Format a value that stands inside a text."""
    if inspect.isroutine(value):  # such as `input.title`, where the input is a text
        raise SgrError(f"there is no value {value.__name__!r}")
    if isinstance(value, dict | list | Iterator):
        return json.dumps(value, ensure_ascii=False, default=list)
    return "" if value is None else value


def as_template(expression: str) -> str:
    """Put braces around an expression that has none, since `if` and `foreach` may be written either way."""
    return expression if _ONE_EXPRESSION.fullmatch(expression) else f"{{{{ {expression} }}}}"


@functools.lru_cache(1024)
def _compiled(template: str) -> Callable[..., Any]:
    if whole := _ONE_EXPRESSION.fullmatch(template):
        return _environment().compile_expression(whole[1].strip("-"), undefined_to_none=False)
    return _environment().from_string(template).render


def render(template: Any, names: Json) -> Any:
    """Render each string in a value. A string that is one `{{ }}` gives a value of any type."""
    if isinstance(template, dict):
        return {key: render(item, names) for key, item in template.items()}
    if isinstance(template, list):
        return [render(item, names) for item in template]
    if not isinstance(template, str):
        return template
    try:
        return json.loads(json.dumps(_compiled(template)(**names), default=list))
    except Exception as error:
        why = describe(error)
        if "steps" in template and why.endswith("attribute 'output'"):
            why += "; steps.ID is itself the step's output"
        raise SgrError(f"the template {template.strip()!r} failed: {why}") from None


def step_problems(workflow: Node) -> list[Problem]:
    """Find repeated ids, broken templates, and references to steps that have not finished by then."""
    if not workflow.get("steps").items:
        return []
    check = _StepChecker()
    finished = check.sequence(workflow.get("steps"), set(), in_loop=False)
    check.templates(workflow.get("output"), finished, in_loop=False)
    return check.problems


class _StepChecker:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.ids: set[str] = set()

    def sequence(self, steps: Node, finished: set[str], in_loop: bool) -> set[str]:
        for step in steps.items:
            finished = self.step(step, finished, in_loop)
        return finished

    def step(self, step: Node, finished: set[str], in_loop: bool) -> set[str]:
        """Check a step, and return the ids that can be read after it."""
        name, loops = step.get("id").value, "foreach" in step.fields
        if name in self.ids:
            self.problems.append(step.get("id").problem(f"two steps have the id {name!r}; rename one"))
        self.ids.add(name)
        self.templates(step.get("foreach"), finished, in_loop, is_expression=True)
        in_loop = in_loop or loops
        self.templates(step.get("if"), finished, in_loop, is_expression=True)
        for key in ("prompt", "args", "approval"):
            self.templates(step.get(key), finished, in_loop)
        inner = [self.step(branch, finished, in_loop) for branch in step.get("parallel").items]
        inner += [self.sequence(step.get(key), finished, in_loop) for key in ("steps", "else")]
        if loops:  # the inner steps' outputs exist only inside the loop
            return finished | {name}
        return finished.union([name], *inner)

    def templates(self, node: Node, finished: set[str], in_loop: bool, is_expression: bool = False) -> None:
        for path, leaf in node.leaves():
            if isinstance(leaf.value, str):
                template = as_template(leaf.value) if is_expression and not path else leaf.value
                self.problems += map(leaf.problem, _step_mistakes(template, finished, in_loop))


def _step_mistakes(template: str, finished: set[str], in_loop: bool) -> Iterator[str]:
    known = {"input", "steps", "context", *(("item", "index") if in_loop else ())}
    yield from mistakes(template, known, finished)
    with contextlib.suppress(SgrError):  # which was just reported
        for key in sorted(keys_read(template, "steps") - finished):
            advice = suggest(key, finished) if finished else "no step comes before this one"
            yield f"steps.{key} is not a step that has finished by here; {advice}"


def mistakes(template: str, known: Collection[str], steps: Collection[str] = ()) -> Iterator[str]:
    """Yield what is wrong with a template's syntax, or with the names that it uses."""
    from jinja2 import TemplateSyntaxError

    try:
        used = names_read(template)
    except SgrError as error:
        yield str(error)
    except TemplateSyntaxError as error:  # an unknown filter
        yield f"the template is not valid: {error.message}"
    else:
        for name in sorted(used - set(known)):
            advice = f"write steps.{name}" if name in steps else suggest(name, known)
            yield f"the template uses {name!r}, which is not known here; {advice}"


def is_expression(template: str) -> bool:
    return bool(_ONE_EXPRESSION.fullmatch(template))


def names_read(template: str) -> set[str]:
    """Return the names that the template takes from outside."""
    from jinja2 import meta

    return meta.find_undeclared_variables(_parsed(template))


def keys_read(template: str, name: str) -> set[str]:
    """Return each KEY that the template reads as `name.KEY` or `name['KEY']`."""
    from jinja2 import nodes

    keys = set()
    for access in _parsed(template).find_all((nodes.Getattr, nodes.Getitem)):
        assert isinstance(access, nodes.Getattr | nodes.Getitem)
        key = access.attr if isinstance(access, nodes.Getattr) else getattr(access.arg, "value", None)
        if getattr(access.node, "name", None) == name and isinstance(key, str):
            keys.add(key)
    return keys


def texts_sought(template: str, name: str) -> Iterator[str]:
    """Yield each TEXT that the template tests as `'TEXT' in name`."""
    from jinja2 import nodes

    for test in _parsed(template).find_all(nodes.Compare):
        text, operand = getattr(test.expr, "value", None), test.ops[0]
        if (
            isinstance(text, str)
            and operand.op in ("in", "notin")
            and getattr(operand.expr, "name", None) == name
        ):
            yield text


def _parsed(template: str) -> "jinja2.nodes.Template":
    from jinja2 import TemplateSyntaxError

    try:
        return _environment().parse(template)
    except TemplateSyntaxError as error:
        raise SgrError(f"the template is not valid: {error.message}") from None
