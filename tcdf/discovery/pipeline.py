"""Discovery in three steps: prepare once, fit targets in any batches on any machines, assemble."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import repeat
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from tcdf.discovery.default import method as default
from tcdf.discovery.evidence import STAGES, table
from tcdf.discovery.graph import Graph
from tcdf.discovery.horizon import lag_in_steps
from tcdf.discovery.knowledge import Knowledge, with_events
from tcdf.discovery.paper import method as paper
from tcdf.discovery.plan import Plan, require_rows
from tcdf.discovery.settings import DiscoverySettings
from tcdf.errors import InputError
from tcdf.mechanism.fitting import fit_mechanism
from tcdf.mechanism.mechanism import Effect
from tcdf.mechanism.stored import Mechanisms
from tcdf.network.devices import resolve, usable_cores
from tcdf.panel import Panel
from tcdf.preprocessing.redundancy import redundant
from tcdf.preprocessing.transform import preprocess

Progress = Callable[[int, int], None]
Result = TypeVar("Result")
_libraries = cache(ThreadpoolController)
_METHODS: dict[str, ModuleType] = {"default": default, "paper": paper}
# On the CPU a larger batch is no faster, and progress shows only between batches.
_CPU_BATCH = 16


def discover(
    data: Any,
    time: str | None = None,
    entity: str | None = None,
    max_lag: int | str | None = None,
    method: str = "default",
    seed: int = 0,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Graph:
    """Find what causes what in a DataFrame, Arrow table, 2-D array, path or URI.

    `options` are the other fields of `DiscoverySettings`, and those of `tcdf.read`. `progress` is
    called with the number of targets done and their total.
    """
    from tcdf.lake.reading import read_panel
    from tcdf.lake.settings import Source
    from tcdf.quality.rules import quarantine

    reading = {
        name: options.pop(name) for name in list(options) if name in (*Source.model_fields, "start", "end")
    }
    settings = DiscoverySettings.of({"max_lag": max_lag, "method": method, "seed": seed, **options})
    panel = read_panel(data, time=time, entity=entity, **reading)
    plan = prepare(panel, settings, quarantine(panel))
    return find_graph(plan, progress)


def find_graph(plan: Plan, progress: Progress | None = None) -> Graph:
    return assemble(plan, fit_targets(plan, plan.targets, progress=progress))


def prepare(panel: Panel, settings: DiscoverySettings, quarantined: Mapping[str, str]) -> Plan:
    panel = with_events(panel, settings.events)
    knowledge = Knowledge.resolve(settings, panel.names)
    require_rows(panel, lag_in_steps(settings.max_lag or 1, panel.step))
    healthy = panel.select([name for name in panel.names if name not in quarantined])
    set_aside = {**quarantined, **redundant(healthy)}
    names = tuple(sorted(set(panel.names) - set(set_aside)))
    if not knowledge.targets & set(names):
        reasons = [f"{name}: {set_aside[name]}" for name in sorted(knowledge.targets)[:5]]
        raise InputError("\n".join(["No target is left to find the causes of.", *reasons]))
    with _libraries().limit(limits=1, user_api="blas"):
        prepared = preprocess(panel.select(names), knowledge.drivers)
    max_lag, inputs = _METHODS[settings.method].prepare(panel.select(names), prepared, settings)
    series = tuple(dict.fromkeys([*panel.names, *quarantined]))
    return Plan(settings, knowledge, series, set_aside, names, panel.step, max_lag, prepared, inputs)


def fit_targets(
    plan: Plan, targets: Sequence[str], threads: int | None = None, progress: Progress | None = None
) -> pd.DataFrame:
    """Train and validate these targets' networks, on all cores unless `threads` says otherwise."""
    work = partial(_METHODS[plan.settings.method].fit, plan)
    return table(plan.names, in_batches(plan, targets, work, threads, progress))


def in_batches(
    plan: Plan,
    targets: Sequence[str],
    work: Callable[[list[int], str], Iterable[Result]],
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[int, Result]:
    """Each target's result, by its place in the plan, from `work(batch, device)`."""
    device = resolve(plan.settings.device)
    size = _METHODS[plan.settings.method].batch_size(plan, device)
    threads, size = (threads or usable_cores(), min(size, _CPU_BATCH)) if device == "cpu" else (1, size)
    count = threads * math.ceil(len(targets) / (threads * size))
    places = pd.Index(plan.names).get_indexer(list(targets))
    batches = [batch.tolist() for batch in np.array_split(places, count) if len(batch)]

    found: dict[int, Result] = {}
    # Threads take whole batches, so the linear algebra inside each keeps to one core.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        for batch, results in zip(batches, pool.map(work, batches, repeat(device)), strict=True):
            found.update(zip(batch, results, strict=True))
            if progress:
                progress(len(found), len(targets))
    return found


def assemble(plan: Plan, evidence: pd.DataFrame) -> Graph:
    """Make the graph from every target's evidence, in any order."""
    kinds = {"cause": plan.names, "effect": plan.names, "stage": STAGES}
    evidence = evidence.assign(
        **{
            name: evidence[name].astype("category").cat.set_categories(list(kind))
            for name, kind in kinds.items()
        }
    ).sort_values(["cause", "effect"], ignore_index=True)
    _METHODS[plan.settings.method].decide(plan, evidence)

    def at(*stages: str) -> pd.DataFrame:
        return (
            evidence[evidence["stage"].isin(stages)]
            .astype(dict.fromkeys(kinds, "str"))
            .reset_index(drop=True)
        )

    edges, factors = at("edge", "required"), _METHODS[plan.settings.method].factors_of(plan)
    causes: dict[str, dict[str, int]] = {target: {} for target in plan.targets}
    for edge in edges[edges["cause"] != edges["effect"]].itertuples():
        causes[edge.effect][edge.cause] = int(edge.lag)
    fitted = {
        name: fit_mechanism(plan.prepared, name, causes[name], plan.max_lag, factors) for name in causes
    }
    mechanisms = Mechanisms(fitted, plan.prepared.transform, factors)
    effects = [fitted[edge.effect].effects[edge.cause] for edge in edges.itertuples()]
    measured = pd.DataFrame(effects, columns=list(Effect._fields), dtype=float)
    if plan.settings.method == "paper":
        measured = measured.drop(columns=["lag", "sign", "strength"])
    edges = edges.assign(**measured).astype({"lag": "int64", "sign": "int64"})
    edges["lag_time"] = edges["lag"] * pd.Series(plan.step, edges.index, "timedelta64[ns]")
    edges["required"] = edges["stage"] == "required"
    pairs = at("undirected", "confounded")
    pairs["first"], pairs["second"] = np.sort(pairs[["cause", "effect"]].to_numpy(str), axis=1).T
    pairs = pairs.drop_duplicates(["first", "second"], ignore_index=True).rename(columns={"stage": "kind"})
    return Graph(
        edges[
            [
                "cause",
                "effect",
                "lag",
                "lag_time",
                "sign",
                "strength",
                "p_value",
                "direction",
                "stability",
                "required",
                "slope",
                "slope_low",
                "slope_high",
            ]
        ],
        pairs[["first", "second", "kind", "strength", "p_value"]],
        evidence,
        plan.series,
        plan.set_aside,
        plan.settings.method,
        plan.max_lag,
        plan.step,
        mechanisms,
    )
