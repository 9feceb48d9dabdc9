"""A calculator that does arithmetic without `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any, ClassVar

from sgr_core.errors import ToolError
from sgr_core.tools.base import BaseTool

MAX_LENGTH = 500
MAX_DIGITS = 1000
_TOO_LARGE = f"the result would have more than {MAX_DIGITS} digits"


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise ToolError(_TOO_LARGE)
    if abs(exponent) > 10**9:
        raise ToolError("the exponent is too large")
    return base**exponent


def _round(number: Any, digits: int = 0) -> Any:
    return round(number, max(-MAX_DIGITS, min(digits, MAX_DIGITS)))


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "pow": _power,
    **{
        name: getattr(math, name)
        for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "floor", "ceil")
    },
}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_SIGNS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**"})
_ALLOWED = f"use numbers, + - * / // % ** ( ), pi, e and {', '.join(_FUNCTIONS)}"


def _evaluate(node: ast.expr) -> Any:
    value: Any
    match node:
        case ast.Constant(value=int() | float()) if not isinstance(node.value, bool):
            value = node.value
        case ast.Name(id=name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp() if type(node.op) in _OPERATORS:
            value = _OPERATORS[type(node.op)](_evaluate(node.operand))
        case ast.BinOp() if type(node.op) in _OPERATORS:
            value = _OPERATORS[type(node.op)](_evaluate(node.left), _evaluate(node.right))
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_evaluate, node.args))
        case _:
            raise ToolError(f"cannot calculate {ast.unparse(node)}; {_ALLOWED}")
    if isinstance(value, complex):
        raise ToolError("the result is not a real number")
    if not abs(value) < 10**MAX_DIGITS:
        raise ToolError(_TOO_LARGE)
    return value


class CalculatorTool(BaseTool):
    """Calculate an arithmetic expression."""

    tool_name = "calculator"
    idempotent = True
    read_only: ClassVar[bool] = True

    expression: str

    async def __call__(self, context: Any, config: Any, **_: Any) -> str:
        if len(self.expression) > MAX_LENGTH:
            raise ToolError(f"the expression is over the limit of {MAX_LENGTH} characters")
        text = (
            re.sub(r"(?<=[\d)])\s+x\s+(?=[\d(])", "*", self.expression.translate(_SIGNS)).strip().rstrip("=")
        )
        try:
            value = _evaluate(ast.parse(text, mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            raise ToolError(f"that is not an expression; {_ALLOWED}") from None
        except (ArithmeticError, ValueError, TypeError) as error:
            raise ToolError(f"cannot calculate it: {error}") from None
        return str(value) if isinstance(value, int) else f"{value:.15g}"
