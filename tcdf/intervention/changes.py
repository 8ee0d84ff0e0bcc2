"""The changes that a user asks about, as amounts in the series' units."""

import math
from collections.abc import Mapping

from tcdf.errors import InputError
from tcdf.patterns import resolve


def amounts(
    changes: Mapping[str, str | float], levels: Mapping[str, float], unusable: Mapping[str, str]
) -> dict[str, float]:
    """`levels` has the usual level of each series that can be changed. `unusable` says why others cannot."""
    if not isinstance(changes, Mapping) or not changes:
        raise InputError('Give the changes by series, such as {"spend": "+10%", "price": -2}.')
    found = {}
    for pattern, change in changes.items():
        for name in sorted(resolve([str(pattern)], [*levels, *unusable], "what_if")):
            if name not in levels:
                raise InputError(f"Nothing is known of what follows from {name!r}. {unusable[name]}")
            if name in found:
                raise InputError(f"{name!r} is given two changes. Keep one.")
            found[name] = _amount(name, change, levels[name])
    return found


def _amount(name: str, change: str | float, level: float) -> float:
    text = str(change).strip().replace("−", "-")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(
            f"{name}: {change!r} is not a change. Write a share such as +10%, or an amount such as -2.5."
        )
    if not text.endswith("%"):
        return number
    if not level:
        raise InputError(f"{name} is usually 0, so {text} of it is nothing. Give an amount in its units.")
    return number / 100 * abs(level)
