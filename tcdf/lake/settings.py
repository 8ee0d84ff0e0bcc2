"""Where the data is, and how its rows become series."""

from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Literal, get_args

from pandas.api.types import is_list_like
from pydantic import BeforeValidator, Field, PositiveInt

from tcdf.moments import Zone
from tcdf.patterns import look_up, matches
from tcdf.settings import Duration, Settings, parse_duration

Aggregate = Literal["mean", "sum", "min", "max", "first", "last", "count", "rate", "median", "p95", "p99"]
Across = Literal["mean", "sum", "min", "max", "count", "median", "p95", "p99"]
Calendar = Literal["business", "month", "quarter", "year"]
Comparison = Literal["=", "!=", "<", "<=", ">", ">=", "in", "not in"]
# pandas' short forms.
_SHORT = {"B": "business", "MS": "month", "QS": "quarter", "YS": "year"}
QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}
# Stands between a histogram's name and a bucket's bound, until the buckets have become quantiles.
BUCKET = "\0le="


def _listed(value: Any) -> Any:
    if value is None:
        return ()
    return tuple(value) if is_list_like(value) else (value,)


def _names(value: Any) -> Any:
    return [str(name) if isinstance(name, int) else name for name in _listed(value)]


def _markers(value: Any) -> Any:
    def number_or_word(marker: Any) -> Any:
        try:
            return float(marker)
        except (TypeError, ValueError):
            return marker

    return [number_or_word(marker) for marker in _listed(value)]


def _step(value: Any) -> Any:
    if value is None or value in get_args(Calendar):
        return value
    if str(value).isdecimal():
        return int(value)
    text = str(getattr(value, "freqstr", value))
    if text in _SHORT:
        return _SHORT[text]
    duration = parse_duration(
        value if isinstance(value, timedelta) else f"1{text}" if text.isalpha() else text
    )
    if duration <= timedelta(0):
        raise ValueError(f"The step must be longer than zero, and {value!r} is not.")
    return duration


def _rules(kind: Any, value: Any) -> Any:
    for rule in value.values() if isinstance(value, dict) else [value]:
        if rule not in get_args(kind):
            raise ValueError(f"{rule!r} is not one of {', '.join(get_args(kind))}.")
    return value


def _conditions(value: Any) -> Any:
    """`eu` stands for `{"=": eu}`, and `[eu, us]` for `{in: [eu, us]}`."""
    return value if isinstance(value, dict) else {"in" if isinstance(value, list | tuple) else "=": value}


def _tab(value: Any) -> Any:
    return "\t" if value in ("tab", "\\t") else value


Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Conditions = Annotated[dict[Comparison, Any], BeforeValidator(_conditions), Field(min_length=1)]


class Source(Settings):
    """One table of measurements."""

    uri: str = ""
    """A file, folder, glob or table: a local path, or s3://, gs:// or az://."""
    catalog: str | None = None
    """The PyIceberg catalog that holds the table. `uri` is then the table's name, such as ops.metrics."""
    time: Names = ()
    """The time column, or a date column and a time-of-day column. Inferred where one is clear."""
    time_partition: Names = ()
    """The partitions that give the date of a file's rows, so that no other file's footer is read."""
    series: Names = ()
    """In a long table, the columns whose values name a series."""
    value: Names = ()
    """The columns that hold measurements. By default, every numeric one."""
    entity: str | None = None
    """The column that tells hosts, stores or runs apart, where each holds the same series."""
    step: Annotated[PositiveInt | Calendar | timedelta | None, BeforeValidator(_step)] = None
    """A duration, or business, month, quarter or year. Inferred where one is clear."""
    aggregate: Annotated[Aggregate | dict[str, Aggregate], BeforeValidator(partial(_rules, Aggregate))] = (
        "mean"
    )
    """How one step's values are merged: one rule, or one for each name or pattern. rate is for counters."""
    across: Annotated[Across | dict[str, Across], BeforeValidator(partial(_rules, Across))] = {}  # noqa: RUF012
    """How a series' members, such as pods, are joined. By default rates, sums and counts add up."""
    members: Names | None = None
    """The columns that tell a series' members apart. By default, the other label columns."""
    derived: dict[str, str] = {}  # noqa: RUF012
    """New series, each a name and arithmetic on other series."""
    zero: Names = ()
    """Series, by name or pattern, for which a step with no rows means zero and not a gap."""
    where: dict[str, Conditions] = {}  # noqa: RUF012
    """Row filters: for each column a value, a list of values, or comparisons such as {">=": 500}."""
    include: Names = ()
    """Keep only the series that match one of these names or patterns."""
    exclude: Names = ()
    """Leave out the series that match one of these names or patterns."""
    prefix: str = ""
    """Put before each series' name, to tell several sources apart."""
    timezone: Zone | None = None
    """The zone of stamps that carry none, and of days. UTC by default."""
    delay: Annotated[Duration, Field(ge=timedelta(0))] = timedelta(0)
    """How late data may arrive. The window ends this long before the as-of."""
    missing: Annotated[tuple[float | str, ...], BeforeValidator(_markers)] | None = None
    """Numbers or words that stand for a missing value. By default they are found; [] means none."""
    date_format: str | None = None
    """How stamps are spelled: a pattern such as %d/%m/%Y, or s, ms, us, ns, excel or steps for numbers."""
    separator: Annotated[str, BeforeValidator(_tab), Field(min_length=1, max_length=1)] | None = None
    """The character between a text file's columns. Inferred by default."""
    header: PositiveInt | None = None
    """The line of a text file that holds the column names, counted from 1. Inferred by default."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text. Inferred where it is clear."""
    encoding: str = "utf-8"
    """A text file's encoding."""

    @property
    def has_rates(self) -> bool:
        return "rate" in ([self.aggregate] if isinstance(self.aggregate, str) else self.aggregate.values())

    def keeps(self, name: str) -> bool:
        return (not self.include or matches(name, self.include)) and not self.excludes(name)

    def excludes(self, name: str) -> bool:
        return matches(name, self.exclude)

    def rule(self, name: str) -> Aggregate:
        """A series' aggregate: the one under its own name, or else under the first pattern that fits."""
        if BUCKET in name:
            return "rate"
        return self.aggregate if isinstance(self.aggregate, str) else look_up(name, self.aggregate) or "mean"

    def has_rule(self, name: str) -> bool:
        """Whether a setting says how to merge this series, or its members."""
        given = (getattr(self, key) for key in {"aggregate", "across"} & self.model_fields_set)
        return any(isinstance(rules, str) or look_up(name, rules) for rules in given)

    def across_rule(self, name: str) -> Across:
        if BUCKET in name:
            return "sum"
        given = self.across if isinstance(self.across, str) else look_up(name, self.across)
        return given or ("sum" if self.rule(name) in ("rate", "sum", "count") else "mean")
