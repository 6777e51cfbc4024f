"""The expressions in feature files: arithmetic, comparisons and logic over declared names.

Text is parsed, checked against an allow-list and turned into closures once, when a feature loads.
It never reaches `eval`. There are no loops, no Python attributes and no operations that build text, and
all arithmetic is in floats, so time and memory are bounded by the length of the expression.
The same text compiles for whole columns and for one agent, where NumPy would be many times slower.
"""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ..errors import InputError, suggest
from .operations import ON_ONE, Operations, Reader

type Value = float | bool | str
#: Compiles the further forms of format 2, given a way to compile their parts. It returns None for others.
type More = Callable[[ast.expr, Callable[[ast.expr], Reader]], Reader | None]

MAX_LENGTH = 400
_MAX_DEPTH = 30

_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_ARITHMETIC |= {ast.Div: operator.truediv, ast.Mod: operator.mod}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONSTANTS = {"true": True, "false": False}
RESERVED = frozenset({*_CONSTANTS, "min", "max", "abs"})


def compile_expression(
    text: str, names: Mapping[str, Reader], operations: Operations = ON_ONE, more: More | None = None
) -> Reader:
    """Return a function of one agent, or of many rows. `names` has the function that reads each name."""
    tree = parsed(text)
    try:
        return _build(tree, names, operations, more, 0)
    except InputError as error:
        if str(error).startswith("In the expression"):  # it names the part within a count
            raise
        raise InputError(f"In the expression {text!r}: {error}") from None


def parsed(text: str) -> ast.expr:
    """Return an expression's tree, whatever is in it."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"The expression {text[:40]!r}... is longer than {MAX_LENGTH} characters.")
    if "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):
        raise InputError(f"{text!r} has a comment in it. Put that after the closing quote.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f'{text!r} is not an expression. Write something like "food < 1".') from None


def nodes_in(text: str) -> list[ast.AST]:
    """Return the parts of an expression."""
    return list(ast.walk(parsed(text)))


@lru_cache(maxsize=1024)
def names_in(text: str) -> frozenset[str]:
    """Return the facts and variables that such an expression reads."""
    return frozenset(node.id for node in nodes_in(text) if isinstance(node, ast.Name)) - RESERVED


def _build(
    node: ast.expr, names: Mapping[str, Reader], operations: Operations, more: More | None, depth: int
) -> Reader:
    if depth > _MAX_DEPTH:
        raise InputError("it is nested too deeply.")

    def part(child: ast.expr) -> Reader:
        return _build(child, names, operations, more, depth + 1)

    if more and (found := more(node, part)):
        return found
    match node:
        case ast.Constant():
            value = _constant(node)
            return lambda agent: value
        case ast.Name(id=name) if name in _CONSTANTS:
            return lambda agent: _CONSTANTS[name]
        case ast.Name(id=name):
            if name not in names:
                raise InputError(f"there is no {name!r}. {suggest(name, names)}")
            return names[name]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return operations.negation(part(operand))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            inner = part(operand)
            return lambda agent: -(inner(agent) + 0.0)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return operations.arithmetic(_ARITHMETIC[type(op)], part(left), part(right))
        case ast.BoolOp(values=values) if any(map(_is_text, values)):
            raise InputError("quoted text by itself is always true. Write role in ['child', 'student'].")
        case ast.BoolOp(op=op, values=[first, *rest]):
            a, b = part(first), part(rest[0] if len(rest) == 1 else ast.BoolOp(op, rest))
            return operations.both(a, b) if isinstance(op, ast.And) else operations.either(a, b)
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as test], comparators=[right]) if isinstance(
            right, ast.List | ast.Tuple
        ):
            among = operations.membership(part(left), frozenset(map(_constant, right.elts)))
            return among if isinstance(test, ast.In) else operations.negation(among)
        case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in _COMPARISONS:
            compare, a, b = _COMPARISONS[type(test)], part(left), part(right)
            if isinstance(right, ast.Constant):  # by far the commonest case, so it saves a call
                limit = b(None)
                return lambda agent: compare(a(agent), limit)
            return lambda agent: compare(a(agent), b(agent))
        case ast.Compare(left=left, ops=[one, two], comparators=[ast.Name() as middle, right]):
            halves: list[ast.expr] = [ast.Compare(left, [one], [middle]), ast.Compare(middle, [two], [right])]
            return part(ast.BoolOp(ast.And(), halves))
        case ast.IfExp(test=condition, body=body, orelse=otherwise):
            return operations.choice(part(condition), part(body), part(otherwise))
        case ast.Call(func=ast.Name(id="abs"), args=[operand], keywords=[]):
            inner = part(operand)
            return lambda agent: abs(inner(agent) + 0.0)
        case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as arguments, keywords=[]):
            return operations.extreme(min if name == "min" else max, list(map(part, arguments)))
    raise InputError(
        f"{ast.unparse(node)!r} is not allowed. Use names, numbers, quoted text, + - * / %, comparisons, "
        "in [...], and, or, not, if-else, min, max and abs."
        + (" Write a power with **." if more else " Powers, counts and other functions need format = 2.")
    )


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _constant(node: ast.expr) -> Value:
    match node:
        case ast.Constant(value=bool() | str() as value):
            return value
        case ast.Constant(value=int() | float() as number) if number < 1e15:
            return float(number)
    raise InputError(f"{ast.unparse(node)[:40]!r} is not quoted text or a number of ordinary size.")
