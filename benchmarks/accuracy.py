"""The default method on simulations, public and our own, and with each stage taken out.

python -m benchmarks.accuracy DATA_FOLDER [--ablation]
"""

import argparse
import logging
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd

import tcdf
from benchmarks.suites import cases
from benchmarks.systems import FAMILIES, planted
from tcdf.discovery.default import method, thresholds
from tcdf.mechanism import moves, screening
from tcdf.mechanism import thresholds as mechanism_limits
from tcdf.preprocessing import thresholds as transform_limits

# The method was developed on lower seeds, and never on these.
FIRST_SEED = 5000
SIMULATED = ("finance", "netsim", "dream3", "lorenz96")
# Each stage, how it is taken out, and the data that should miss it.
WITHOUT = {
    "shared breaks": ([(transform_limits, "CLEAR_BREAK", np.inf)], ["incidents"]),
    "weights for volatile rows": ([(mechanism_limits, "VOLATILE", 1e9)], ["it_monitoring", "danube"]),
    "hidden factors": ([(mechanism_limits, "FEWEST_MOVED", 10**9)], ["finance"]),
    "the test for measured factors": ([(mechanism_limits, "MEASURED", np.inf)], ["services", "danube"]),
    "curves": ([(moves, "curves", lambda line: {(line,)})], ["non-linear"]),
    "products": ([(screening, "_multipliers", lambda regression, max_lag: [])], ["lorenz96"]),
    "identities": ([(method, "find_identities", lambda prepared, knowledge: [])], ["shop"]),
    "the charge for misfit": (
        [(thresholds, "MISFIT", 0), (thresholds, "LAG_MISFIT", 0)],
        ["danube", "services"],
    ),
    "twins": ([(thresholds, "TWIN", 1)], ["services", "queueing"]),
    "containment": ([(thresholds, "CONTAINS", 0)], ["danube", "call_graphs"]),
    "the longer step": ([(thresholds, "SMOOTH", 2)], ["smooth, quantised"]),
    "the marginal test": (
        [(thresholds, "LEAST_ALONE", -np.inf), (thresholds, "FACTOR_FLOOR", 1)],
        ["finance"],
    ),
}


def score(some):
    rows = [tcdf.evaluate(tcdf.discover(case.data, **case.call), case.truth).iloc[0] for case in some]
    return pd.DataFrame(rows).mean()


def accuracy(folder):
    suites = {suite: list(cases(folder, suite)) for suite in SIMULATED}
    for family in FAMILIES:
        suites[family] = planted(
            family, range(FIRST_SEED, FIRST_SEED + (40 if family == "unrelated" else 10))
        )
    table = pd.DataFrame({f"{name} ({len(some)})": score(some) for name, some in suites.items()}).T
    print(table[["f1", "precision", "recall", "auroc", "delay_accuracy", "false_edges"]].round(3).to_string())


def ablation(folder):
    for stage, (changes, names) in WITHOUT.items():
        for name in names:
            some = (
                planted(name, range(FIRST_SEED, FIRST_SEED + 10))
                if name in FAMILIES
                else list(cases(folder, name))
            )
            whole = score(some)
            with ExitStack() as stack:
                for change in changes:
                    stack.enter_context(patch.object(*change))
                cut = score(some)
            figures = "; ".join(f"{key} {whole[key]:.2f} -> {cut[key]:.2f}" for key in ("f1", "false_edges"))
            print(f"without {stage}, {name}: {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--ablation", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("tcdf").setLevel(logging.ERROR)
    (ablation if arguments.ablation else accuracy)(arguments.folder)
