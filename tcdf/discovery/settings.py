"""What a caller can choose about discovery. The library, the command line and the config share it."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from os import PathLike, fspath
from typing import Annotated, Any, Literal, Self, TypeAlias, TypedDict

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from tcdf.headed_csv import read_columns
from tcdf.settings import Settings, parse_duration

FILE_SETTINGS = ("forbidden", "required", "allowed", "tiers")
_PAPER_ONLY = (
    "epochs",
    "kernel_size",
    "hidden_layers",
    "dilation_coefficient",
    "learning_rate",
    "optimiser",
    "significance",
    "candidate_cap",
)


def _lag(value: Any) -> int | timedelta:
    if str(value).strip().lstrip("-").replace(".", "", 1).isdecimal():
        steps = float(value)
        if steps < 1 or not steps.is_integer():
            raise ValueError(f"{value} is not a whole number of steps above zero.")
        return int(steps)
    if (duration := parse_duration(value)) <= timedelta(0):
        raise ValueError(f"{value} is not above zero.")
    return duration


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def is_file(value: Any) -> bool:
    """Whether a value of FILE_SETTINGS names a file, and is no edge or pattern itself."""
    text = isinstance(value, str) and "->" not in value and value.lower().endswith((".csv", ".tsv", ".txt"))
    return text or isinstance(value, PathLike)


def _edges(value: Any) -> Any:
    """With each file's edges in its place, so that the settings say all that a run depends on."""
    if isinstance(value, pd.DataFrame) and {"cause", "effect"} <= set(value):
        return value[["cause", "effect"]].astype(str).to_numpy().tolist()
    items = [value] if isinstance(value, str | PathLike) else value
    if not isinstance(items, list | tuple):
        return items
    rows = (
        read_columns(fspath(item), ("cause", "effect"), "edges") if is_file(item) else [item]
        for item in items
    )
    return [edge for some in rows for edge in some]


def _tiers(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0] if is_file(value[0]) else value
    if not is_file(value):
        return value
    tiers: dict[int, list[str]] = {}
    for series, tier in read_columns(fspath(value), ("series", "tier"), "tiers"):
        if not re.fullmatch(r"-?\d+([.,]0*)?", tier):
            raise ValueError(f"{value} gives {series} the tier {tier!r}. Number the tiers 1, 2, 3 and so on.")
        tiers.setdefault(int(re.split("[.,]", tier)[0]), []).append(series)
    return [tiers[number] for number in sorted(tiers)]


def _pair(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.count("->") != 1:
        raise ValueError(f"{value!r} is not an edge. Write 'cause -> effect'.")
    return [name.strip() for name in value.split("->")]


Edges: TypeAlias = str | PathLike[str] | pd.DataFrame | Sequence[str | PathLike[str] | tuple[str, str]]
Lag = Annotated[int | timedelta, BeforeValidator(_lag)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Pairs = Annotated[tuple[Annotated[tuple[str, str], BeforeValidator(_pair)], ...], BeforeValidator(_edges)]
Moment = Annotated[
    str, BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value)
]


class DiscoverOptions(TypedDict, total=False):
    """`DiscoverySettings` as keywords, but for `max_lag`, `method` and `seed`, which each call lists."""

    device: str
    targets: str | Sequence[str]
    forbidden: Edges
    required: Edges
    allowed: Edges
    tiers: str | PathLike[str] | Sequence[str | Sequence[str]]
    drivers: str | Sequence[str]
    events: Mapping[str, Sequence[str | date]]
    false_discovery_rate: float
    min_strength: float
    epochs: int
    kernel_size: int | None
    hidden_layers: int
    dilation_coefficient: int | None
    learning_rate: float
    optimiser: str
    significance: float
    candidate_cap: float


class DiscoverySettings(Settings):
    max_lag: Lag | None = None
    """The longest lag to look for: steps, or a duration such as 30min. Chosen from the data if left out."""
    method: Literal["default", "paper"] = "default"
    """The repaired method, or TCDF as published."""
    seed: int = 0
    """Seeds the paper method's first weights and permutations, and tuning."""
    device: str = Field("auto", pattern=r"^(auto|cpu|torch|cuda(:\d+)?)$")
    """auto, cpu, cuda or cuda:N. torch runs the GPU's code on the CPU."""

    targets: Names = ()
    """Find the causes of these series only: names or patterns."""
    forbidden: Pairs = ()
    """Edges that cannot exist, as 'cause -> effect' with names or patterns, or a CSV file."""
    required: Pairs = ()
    """Edges that are known to exist, as 'cause -> effect' with names or patterns, or a CSV file."""
    allowed: Pairs = ()
    """The only edges that may exist, as 'cause -> effect' with names or patterns, or a CSV file."""
    tiers: Annotated[tuple[Names, ...], BeforeValidator(_tiers)] = ()
    """Lists of names or patterns, causes first, or a CSV file. No series causes one of an earlier tier."""
    drivers: Names = ()
    """Series that come from outside the system. They can be causes, and never effects."""
    events: dict[str, tuple[Moment, ...]] = Field(default_factory=dict)
    """Drivers that are not in the data, such as holidays: {name: [dates, times or start/end]}."""

    false_discovery_rate: float = Field(0.05, gt=0, lt=1)
    """Default method: the expected share of false edges."""
    min_strength: float = Field(0.08, ge=0, lt=1)
    """Default method: the weakest edge to report, as a partial correlation."""

    epochs: int = Field(1000, ge=1)
    """Paper method: passes over the data."""
    kernel_size: int | None = Field(None, ge=1, le=256)
    """Paper method: taps a layer. max_lag + 1 with no hidden layer, otherwise 4."""
    hidden_layers: int = Field(0, ge=0, le=16)
    """Paper method: layers after the first."""
    dilation_coefficient: int | None = Field(None, ge=1)
    """Paper method: layer l spaces its taps by this to the power l. The kernel size if left out."""
    learning_rate: float = Field(0.01, gt=0)
    """Paper method: the optimiser's step size."""
    optimiser: Annotated[
        Literal["adam", "rmsprop", "sgd"], BeforeValidator(lambda name: str(name).lower())
    ] = "adam"
    """Paper method: adam, rmsprop or sgd."""
    significance: float = Field(0.8, ge=0, le=1)
    """Paper method: a cause is kept if permuting it leaves at most this share of training's gain."""
    candidate_cap: float = Field(0.5, gt=0, le=1)
    """Paper method: the largest share of the series that attention may propose for one target."""

    @model_validator(mode="after")
    def _refuse_idle_settings(self) -> Self:
        idle = _PAPER_ONLY if self.method == "default" else ("false_discovery_rate", "min_strength")
        for name in idle:
            if getattr(self, name) != type(self).model_fields[name].default:
                other = "paper" if self.method == "default" else "default"
                raise ValueError(
                    f"{name} belongs to the {other} method. Set method to {other!r}, or drop it."
                )
        return self
