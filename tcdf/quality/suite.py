"""The rules and the user's own expectations, run by Great Expectations."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from tcdf.errors import InputError, suggestion
from tcdf.panel import Panel
from tcdf.patterns import matches
from tcdf.quality.rules import Rule

_COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")


@dataclass(frozen=True)
class Check:
    expectation: str
    arguments: dict[str, Any]
    success: bool
    failed: dict[str, str]
    """Each series that failed, with the reason. Empty where the check is of the whole table."""


def check_rules(figures: pd.DataFrame, rules: Sequence[Rule]) -> list[Check]:
    """Validate the profile, which is a hundred times faster than the panel itself."""
    kind = "expect_column_values_to_be_between"
    asked = [{"column": rule.column, "min_value": rule.least, "max_value": rule.most} for rule in rules]
    results = _validate(
        figures.reset_index(drop=True), [(kind, arguments) for arguments in asked], "COMPLETE"
    )
    checks = []
    for rule, arguments, result in zip(rules, asked, results, strict=True):
        rows = figures.iloc[result.result["unexpected_index_list"]]
        failed = {name: rule.explain(row) for name, row in rows.iterrows()}
        checks.append(Check(kind, arguments, bool(result.success), failed))
    return checks


def check_expectations(
    panel: Panel, expectations: Sequence[Mapping[str, Any]]
) -> tuple[list[Check], list[str]]:
    """The user's expectations on the panel, and notes on those whose series are not in it."""
    asked, notes = [], []
    for expectation in expectations:
        arguments = {**expectation, **expectation.get("kwargs", {})}
        arguments.pop("kwargs", None)
        kind = str(arguments.pop("type", ""))
        _expectation(kind, arguments)
        found = list(_for_each_series(arguments, panel.names))
        asked += [(kind, each) for each in found]
        notes += [] if found else [f"{kind} was not checked: no series fits {_series(arguments)}."]
    checks = []
    results = _validate(panel.to_frame(), asked, "BASIC") if asked else []
    for (kind, arguments), result in zip(asked, results, strict=True):
        reason = f"{kind}: {_finding(result.result)}"
        failed = {} if result.success else dict.fromkeys(_series(arguments), reason)
        checks.append(Check(kind, arguments, bool(result.success), failed))
    return checks, notes


def _series(arguments: Mapping[str, Any]) -> list[str]:
    named = [arguments[key] for key in _COLUMN_ARGUMENTS if key in arguments]
    return [str(name) for each in named for name in (each if isinstance(each, list) else [each])]


def _for_each_series(arguments: dict[str, Any], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    if "column" in arguments:
        yield from (arguments | {"column": name} for name in names if matches(name, _series(arguments)))
    elif set(_series(arguments)) <= set(names):
        yield arguments


def _finding(result: Mapping[str, Any]) -> str:
    if "unexpected_count" in result:
        return f"{result['unexpected_count']:,} unexpected values"
    return f"found {result.get('observed_value')!s:.80}"


def _expectation(kind: str, arguments: Mapping[str, Any]) -> Any:
    from great_expectations.expectations.registry import (
        get_expectation_impl,
        list_registered_expectation_implementations,
    )

    if kind not in (known := list_registered_expectation_implementations()):
        raise InputError(f"quality.expectations: there is no type {kind!r}.{suggestion(kind, known)}")
    try:
        return get_expectation_impl(kind)(**arguments)
    except (ValueError, TypeError) as error:
        raise InputError(f"quality.expectations: {' '.join(str(error).split()):.300}") from None


def _validate(
    table: pd.DataFrame, asked: Sequence[tuple[str, dict[str, Any]]], detail: Literal["BASIC", "COMPLETE"]
) -> list[Any]:
    import great_expectations as gx
    from great_expectations.data_context.types import base

    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    asset = (
        gx.get_context(config, mode="ephemeral").data_sources.add_pandas("tcdf").add_dataframe_asset("table")
    )
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": table})
    # A suite drops an expectation that it holds already, and gives results in an order of its own.
    distinct = {repr(each): each for each in asked}
    expectations = [
        _expectation(kind, arguments | {"meta": {"key": key}}) for key, (kind, arguments) in distinct.items()
    ]
    outcome = batch.validate(gx.ExpectationSuite("tcdf", expectations), result_format=detail)
    found: list[Any] = outcome.results
    results = {result.expectation_config.meta["key"]: result for result in found}
    for result in results.values():
        if not result.success and not result.result:
            faults = [
                each
                for each in (result.exception_info, *result.exception_info.values())
                if hasattr(each, "get")
            ]
            if message := next(
                (each["exception_message"] for each in faults if each.get("exception_message")), ""
            ):
                raise InputError(f"{result.expectation_config.type} cannot be checked: {message:.300}")
    return [results[repr(each)] for each in asked]
