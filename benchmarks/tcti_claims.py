"""The TCTI paper's claims, family by family: python -m benchmarks.tcti_claims DATA_FOLDER [--models ...]

Three ways to model each target, all scored on a last fifth of the rows that none saw, with nothing deferred:

  plain   the family on every series at max_lag, with its lasso
  tcti    the bivariate Granger test proposes links, and TCTI tunes them. The true graph is not used.
  oracle  as in the paper, δ is the one that recalls most true links; then the family on every series
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import tcdf
from benchmarks.suites import Case, cases
from tcdf.evaluation import aupr
from tcdf.tcti.links import Request
from tcdf.tcti.pipeline import merge, tune_targets, with_proposals
from tcdf.tcti.thresholds import MOST_PROPOSED
from tcdf.tcti.tuning import job_of

# How many targets each family gets on each data set. The dearer families get the first few of the same draw.
TARGETS = {"var": 100, "adstcn": 32, "mlp": 20, "lstm": 8, "graph-attention": 8, "graph-rnn": 4}
MAX_LAG = {"dream3": 3, "finance": 10, "mocap": 10}
LONG_MAX_LAG = {"dream3": 10, "finance": 50, "mocap": 50}
# Bounds on the work for one target, the same for every family.
MOST_LINKS, OPTIONS = 4, {"per": "target", "search": "bayes", "budget": 8, "covariates": 4, "curves": False}
SCORED_SHARE = 0.2


def load(folder, suite):
    if suite != "mocap":
        return list(cases(folder, suite))
    # At row 3,270 several angles jump for 150 rows. Cut there, the scores would measure only that jump.
    return [Case("salsa", pd.read_parquet(Path(folder, "mocap/salsa/data.parquet"))[:3200], None, {})]


def drawn(folder, suite, count):
    """(case, frame, targets), drawn at random from the series that have a true cause."""
    found, pool = {}, []
    for case in load(folder, suite):
        frame = tcdf.read(case.data, time=case.call.get("time"), entity=case.call.get("entity"))
        found[case.name] = (case, frame, [])
        effects = frame.columns if case.truth is None else case.truth.query("cause != effect")["effect"]
        pool += [(case.name, effect) for effect in sorted(set(effects))]
    for place in np.random.default_rng(0).permutation(len(pool))[:count]:
        found[pool[place][0]][2].append(pool[place][1])
    return [entry for entry in found.values() if entry[2]]


def seen_rows(frame):
    """Where the scored rows begin. With runs, that is at the start of one."""
    cut = round((1 - SCORED_SHARE) * len(frame))
    return cut - frame.index[cut][1] if frame.index.nlevels > 1 else cut


def scored(result, frame, target, truth, max_lag):
    """The error on unseen rows, the parameters, and each other series' weight, evidence and truth."""
    table = tcdf.forecast(result, frame, targets=[target], steps=0)
    age = table.groupby("entity").cumcount() if "entity" in table else table.index
    table = table[(table.index >= seen_rows(frame)) & (age >= max_lag)]
    others = frame.columns.drop(target)
    weights = result.model_links.query("effect == @target").set_index("cause")["weight"]
    p_values = result.links.query("effect == @target").set_index("cause")["p_value"]
    return {
        "evidence": -p_values.reindex(others).fillna(1).to_numpy(),
        "rmse": np.sqrt(np.mean((table["actual"] - table["forecast"]) ** 2)) / frame[target].std(),
        "parameters": result.forecasters[target].fit.parameters,
        "weights": weights.reindex(others, fill_value=0).to_numpy(),
        "true": others.isin([] if truth is None else truth.query("effect == @target")["cause"]),
    }


def tuned_into(targets, job, links):
    job = replace(job, links=[link for link in links if link.effect in targets])
    return merge(job, [tune_targets(job, targets)])


def three_ways(case, frame, targets, model, max_lag, bounded):
    seen = frame.iloc[: seen_rows(frame)]
    most, options = (MOST_LINKS, OPTIONS) if bounded else (MOST_PROPOSED, {})
    job = job_of(seen, None, model=model, max_lag=max_lag, device="cpu", **options)
    plain = tcdf.baseline(seen, targets, max_lag=max_lag, model=model, device="cpu")
    tuned = tuned_into(targets, job, with_proposals(job, most).links)
    shorter = {max_lag: plain}
    if case.truth is not None:
        true = case.truth.query("cause != effect").groupby("effect").head(most)
        links = [Request(link.cause, link.effect) for link in true.itertuples()]
        deltas = tuned_into(targets, job, links).links.groupby("effect")["delta"].max()
        for delta, group in deltas[deltas < max_lag].groupby(deltas):
            shorter[delta] = tcdf.baseline(seen, list(group.index), max_lag=delta, model=model, device="cpu")
    for target in targets:
        ways = {"plain": plain, "tcti": tuned}
        if case.truth is not None:
            ways["oracle"] = shorter[deltas[target]]
        for way, result in ways.items():
            yield {"way": way} | scored(result, frame, target, case.truth, max_lag)


def report(suite, model, rows):
    ways = dict(list(rows.groupby("way", sort=False)))
    plain = ways["plain"]
    for way, part in ways.items():
        weights, evidence, true = (
            np.concatenate(part[key].tolist()) for key in ("weights", "evidence", "true")
        )
        by_test = f"{aupr(evidence, true):.3f}" if way == "tcti" else "  -  "
        # The geometric mean, so that no one target decides.
        change = np.exp(np.log(part["rmse"].to_numpy() / plain["rmse"].to_numpy()).mean()) - 1
        fewer = plain["parameters"].sum() / part["parameters"].sum()
        print(
            f"{suite:8} {model:16} {len(part):3} targets  {way:7} AUPR {aupr(weights, true):.3f}, "
            f"by p-value {by_test}  "
            f"RMSE {part['rmse'].mean():.4f} ({change:+.1%})  "
            f"parameters {part['parameters'].mean():9,.0f} ({fewer:.1f}× fewer)",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--models", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument(
        "--defaults", action="store_true", help="tune as tcdf does by default, without the bounds"
    )
    parser.add_argument("--long", action="store_true", help="allow far longer windows, as the paper does")
    parser.add_argument("--suites", nargs="+", default=list(MAX_LAG), choices=list(MAX_LAG))
    parser.add_argument("--targets", type=int, help="for each family on each data set")
    given = parser.parse_args()
    for model in given.models:
        for suite in given.suites:
            max_lag = (LONG_MAX_LAG if given.long else MAX_LAG)[suite]
            chosen = drawn(given.folder, suite, given.targets or TARGETS[model])
            rows = [row for entry in chosen for row in three_ways(*entry, model, max_lag, not given.defaults)]
            report(suite, model, pd.DataFrame(rows))
        print(f"{time.process_time():.0f} CPU seconds so far", flush=True)


if __name__ == "__main__":
    main()
