"""Whole-number arithmetic on a pipeline's variables, as in the array `1-{MODELS - ROUND + 1}`.

Python's parser reads a formula, but nothing is executed. Each function raises ValueError.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping

LARGEST = 10**9

_PLAIN = re.compile(r"[A-Za-z0-9_ +*/%(),-]{1,200}")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,  # As in the shell.
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_HOW = "Write it with whole numbers, variables, + - * / % ** and min() or max()."


def fill(text: str, variables: Mapping[str, str]) -> str:
    """The text, with the value of each formula that stands between braces."""
    filled = re.sub(r"\$?\{([^{}]*)}", lambda match: str(evaluate(match[1], variables)), text)
    if re.search(r"[A-Za-z${}]", filled):
        raise ValueError("Put a formula between braces, as in 1-{MODELS - ROUND + 1}.")
    return filled


def evaluate(formula: str, variables: Mapping[str, str]) -> int:
    plain = re.sub(r"[${}]", "", formula).strip()
    try:
        # Python only warns of a word that follows a number without a space.
        if not _PLAIN.fullmatch(plain) or re.search(r"\b[0-9]+[A-Za-z]", plain):
            raise SyntaxError
        return _value(ast.parse(plain, mode="eval").body, variables)
    except SyntaxError:
        raise ValueError(f"“{formula[:60]}” is not a formula. {_HOW}") from None
    except ZeroDivisionError:
        raise ValueError(f"“{formula[:60]}” divides by zero.") from None


def _value(node: ast.expr, variables: Mapping[str, str]) -> int:
    match node:
        case ast.Constant(int(number)):
            value = int(number)
        case ast.Name(name):
            value = _variable(name, variables)
        case ast.UnaryOp(ast.USub(), operand):
            value = -_value(operand, variables)
        case ast.BinOp(left, ast.Pow(), right):
            if not 0 <= (exponent := _value(right, variables)) <= 64:
                raise ValueError("A power must be between 0 and 64.")
            value = _value(left, variables) ** exponent
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(left, variables), _value(right, variables))
        case ast.Call(ast.Name("min" | "max" as name), [_, *_] as arguments, []):
            value = (min if name == "min" else max)(_value(one, variables) for one in arguments)
        case _:
            raise SyntaxError
    if abs(value) > LARGEST:
        raise ValueError(f"A formula's numbers may reach {LARGEST:,} at most.")
    return value


def _variable(name: str, variables: Mapping[str, str]) -> int:
    if name not in variables:
        raise ValueError(
            f"There is no variable {name} here. It has {', '.join(variables) or 'none'}."
        )
    if not re.fullmatch(r"[-+]?[0-9]{1,10}", variables[name]):
        raise ValueError(f"{name} is “{variables[name][:40]}”, and not a whole number.")
    return int(variables[name])
