"""Derived series. Python's parser reads a formula, and only the arithmetic in its tree is carried out."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tcdf.errors import InputError, suggestion
from tcdf.lake.cells.kernels import Floats
from tcdf.lake.histograms import Histogram

_LONGEST = 1000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS = {
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
_QUANTILE = "histogram_quantile"
# A name in quotes, or a word, which may hold dots and colons as metrics' names do.
_NAME = r"`[^`]+`|\"[^\"]+\"|'[^']+'|(?<![\w.])[^\W\d][\w.:]*(?![\w.:]|\s*\()"


@dataclass(frozen=True)
class Formula:
    name: str
    text: str
    tree: ast.expr
    variables: tuple[str, ...]
    """What the tree's names _0, _1 and so on stand for."""

    @classmethod
    def parse(cls, name: str, text: str, known: Collection[str]) -> Self:
        """A known series needs no quotes, so `db/errors / db/requests` has two names."""
        variables: dict[str, int] = {}

        def numbered(match: re.Match[str]) -> str:
            word = match[0][1:-1] if match[0][0] in "`\"'" and match[0] not in known else match[0]
            return f" _{variables.setdefault(word, len(variables))} "

        odd = [each for each in known if each in text and re.search(r"\W", each) and re.match(r"\D", each)]
        spelled = [rf"(?<![\w.]){re.escape(each)}(?![\w.])" for each in sorted(odd, key=len, reverse=True)]
        try:
            if len(text) > _LONGEST:
                raise SyntaxError(f"it is longer than {_LONGEST:,} characters")
            tree = ast.parse(
                " ".join(re.sub("|".join([*spelled, _NAME]), numbered, text).split()), mode="eval"
            )
            if not variables:
                raise SyntaxError("it names no series")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise _refusal(name, text, getattr(error, "msg", "it cannot be parsed")) from None
        return cls(name, text, tree.body, tuple(variables))

    def bindings(self, known: Collection[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each series that the formula gives, with its inputs.

        A variable that is one part of series' names, as `errors` is of `db/errors`, makes the formula hold
        wherever the other parts are the same.
        """
        local = [each for each in self.variables if each not in known]
        scopes = [dict.fromkeys(_scopes(variable, known)) for variable in local] or [{("", ""): None}]
        for before, after in scopes[0]:
            if all((before, after) in own for own in scopes):
                inputs = (f"{before}{each}{after}" if each in local else each for each in self.variables)
                yield f"{before}{self.name}{after}", tuple(inputs)

    def why_unbound(self, known: Collection[str]) -> str:
        words = {*known, *(part for name in known for part in name.split("/"))}
        if absent := [each for each in self.variables if each not in words]:
            hint = suggestion(absent[0], words)
            return f"`derived` reads {absent[0]!r} for {self.name}, and there is no such series.{hint}"
        return f"`derived` gives no {self.name}, as no labels have all of {', '.join(self.variables)}."

    def evaluate(self, inputs: list[Floats | Histogram]) -> Floats:
        """Where the result is not finite, as in 0 / 0, it is a gap."""
        try:
            with np.errstate(all="ignore"):
                values = self._value(self.tree, {f"_{place}": each for place, each in enumerate(inputs)})
        except (RecursionError, OverflowError):
            raise _refusal(self.name, self.text, "it is too deep, or holds too large a number") from None
        return np.where(np.isfinite(values), values, np.nan)

    def _value(self, node: ast.expr, inputs: Mapping[str, Any]) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.Name(name) if isinstance(inputs.get(name), np.ndarray):
                return inputs[name]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](self._value(left, inputs), self._value(right, inputs))
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](self._value(operand, inputs))
            case ast.Call(ast.Name(name), given, []) if (
                name in _FUNCTIONS and len(given) == _FUNCTIONS[name].nin
            ):
                return _FUNCTIONS[name](*(self._value(each, inputs) for each in given))
            case ast.Call(ast.Name(name), [ast.Constant(float(level)), ast.Name(of)], []) if (
                name == _QUANTILE
            ):
                if 0 < level <= 1 and isinstance(inputs.get(of), Histogram):
                    return inputs[of].quantile(level)
        raise _refusal(self.name, self.text, "part of it is not allowed")


def _scopes(variable: str, known: Collection[str]) -> Iterator[tuple[str, str]]:
    for name in known:
        if (start := f"/{name}/".rfind(f"/{variable}/")) >= 0:
            yield name[:start], name[start + len(variable) :]


def _refusal(name: str, text: str, cause: str) -> InputError:
    return InputError(
        f"derived: the formula for {name}, {text[:100]!r}, is no arithmetic: {cause}. Use series, numbers, "
        f"+ - * / ** and brackets, {', '.join(_FUNCTIONS)}, and {_QUANTILE}(0.99, a histogram)."
    )
