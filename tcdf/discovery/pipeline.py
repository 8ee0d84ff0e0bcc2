"""Discovery: prepare once, let a method's stages run on any machines, and assemble the graph."""

import logging
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Unpack

from tcdf.discovery.assembly import assemble
from tcdf.discovery.cores import thread_pool
from tcdf.discovery.default import method as default
from tcdf.discovery.fanning import Cores, Fan, Progress, counting
from tcdf.discovery.graph import Graph
from tcdf.discovery.horizon import lag_in_steps
from tcdf.discovery.knowledge import Knowledge, with_events
from tcdf.discovery.paper import method as paper
from tcdf.discovery.plan import Plan, require_rows
from tcdf.discovery.settings import DiscoverOptions, DiscoverySettings
from tcdf.errors import InputError
from tcdf.lake.options import ReadOptions, take_read_options
from tcdf.panel import Panel
from tcdf.preprocessing.levels import Mapper
from tcdf.preprocessing.redundancy import constants, copies
from tcdf.preprocessing.transform import preprocess

_METHODS: dict[str, ModuleType] = {"default": default, "paper": paper}


class DiscoverKeywords(DiscoverOptions, ReadOptions, total=False):
    """The options of discovery, and those of `tcdf.read`."""


def discover(
    data: Any,
    time: str | None = None,
    entity: str | None = None,
    max_lag: int | str | None = None,
    method: str = "default",
    seed: int = 0,
    *,
    progress: Progress | None = None,
    **options: Unpack[DiscoverKeywords],
) -> Graph:
    """Find what causes what.

    Parameters
    ----------
    data
        A pandas, Polars or Arrow table, a 2-D array, a path or a URI.
    time
        The column of time stamps or steps. Without one, or a time index, rows are steps.
    entity
        A column of hosts, stores or runs to pool into one graph.
    max_lag
        The longest lag to look for: steps, or a duration such as "30min". By default it comes from the data.
    method
        "default", or "paper" for TCDF as published.
    seed
        Seeds every random choice.
    progress
        Called with how many targets' worth of work is done, and their total.
    **options
        What is known beforehand (`targets`, `drivers`, `events`, `required`, `forbidden`, `allowed`,
        `tiers`), the method's settings (`false_discovery_rate`, `min_strength`, `device` and the paper's),
        and every option of `tcdf.read`.

    Returns
    -------
    Graph
        Its `edges` have a lag, a strength and a slope. Related series with no sure arrow are in `pairs`.

    Examples
    --------
    >>> from tcdf.example import shop_metrics
    >>> graph = discover(shop_metrics(seed=0), max_lag="30min")
    >>> graph.explain("requests", "api_cpu").verdict
    'edge'
    """
    from tcdf.lake.reading import read_panel
    from tcdf.quality.rules import quarantine

    given: dict[str, Any] = dict(options)
    reading = take_read_options(given)
    settings = DiscoverySettings.of({"max_lag": max_lag, "method": method, "seed": seed, **given})
    panel = read_panel(data, time=time, entity=entity, **reading)
    return find_graph(prepare(panel, settings, quarantine(panel)), progress)


def check_inputs(panel: Panel, settings: DiscoverySettings, quarantined: Mapping[str, str]) -> Knowledge:
    """Raise, at little cost, whatever `prepare` would refuse."""
    panel = with_events(panel, settings.events)
    knowledge = Knowledge.resolve(settings, panel.names, list(panel.states.values()))
    require_rows(panel, lag_in_steps(settings.max_lag or 1, panel.step))
    _require_targets(knowledge, constants(panel) | dict(quarantined))
    return knowledge


def prepare(
    panel: Panel, settings: DiscoverySettings, quarantined: Mapping[str, str], mapper: Mapper | None = None
) -> Plan:
    """Blocks of series are fitted on this machine's cores, unless `mapper` shares them out otherwise."""
    knowledge = check_inputs(panel, settings, quarantined)
    panel = with_events(panel, settings.events)
    set_aside = constants(panel) | dict(quarantined)
    healthy = panel.select(sorted(set(panel.names) - set(set_aside)))
    repeats = copies(healthy, knowledge.preferred)
    set_aside |= {each.series: f"is a copy of {each.original}" for each in repeats}
    _require_targets(knowledge, set_aside)
    kept = healthy.select([name for name in healthy.names if name not in set_aside]) if repeats else healthy
    with thread_pool() as pool:
        prepared = preprocess(kept, knowledge.drivers, mapper or pool.map)
    if rates := prepared.transform.rates:
        listed = ", ".join(rates[:5]) + (f" and {len(rates) - 5} more" if len(rates) > 5 else "")
        logging.getLogger("tcdf").warning(
            "Read as the increase in each step, since they count up: %s.", listed
        )
    series = tuple(dict.fromkeys([*panel.names, *quarantined]))
    plan = Plan(settings, knowledge, series, set_aside, prepared, tuple(repeats))
    return _METHODS[settings.method].prepare(plan, kept)


def find_graph(plan: Plan, progress: Progress | None = None, fan: Fan | None = None) -> Graph:
    """On all of this machine's cores, unless `fan` shares the work out otherwise."""
    fan = fan or Cores(plan.settings.device, progress=counting(progress, len(plan.targets)))
    return assemble(plan, _METHODS[plan.settings.method].find(plan, fan))


def _require_targets(knowledge: Knowledge, set_aside: Mapping[str, str]) -> None:
    if knowledge.targets <= set_aside.keys():
        reasons = [f"{name}: {set_aside[name]}" for name in sorted(knowledge.targets)[:5]]
        raise InputError("\n".join(["No target is left to find the causes of.", *reasons]))
