"""The default method beside its peers, in one run on one core. The peers are installed by hand:

pip install tigramite causalts && pip install --no-deps lingam pygam psy semopy autograd
python -m benchmarks.peers [--series 20 100] [--limit SECONDS]
"""

import argparse
import multiprocessing
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.systems import acyclic
from tcdf.discovery.fanning import Threads
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.lake.reading import read_panel
from tcdf.quality.rules import quarantine

MAX_LAG = 6


def ours(frame):
    panel = read_panel(frame)
    plan = prepare(panel, DiscoverySettings(max_lag=MAX_LAG, device="cpu"), quarantine(panel))
    edges = find_graph(plan, fan=Threads(threads=1)).edges
    found = np.zeros((frame.shape[1],) * 2, bool)
    found[frame.columns.get_indexer(edges["cause"]), frame.columns.get_indexer(edges["effect"])] = True
    return found


def _tigramite(frame):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    return PCMCI(DataFrame(frame.to_numpy()), ParCorr())


def pcmci(frame):
    result = _tigramite(frame).run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=0.05, fdr_method="fdr_bh")
    return (result["graph"] == "-->").any(2)


def pcmci_plus(frame):
    return (_tigramite(frame).run_pcmciplus(tau_max=MAX_LAG, pc_alpha=0.01)["graph"] == "-->").any(2)


def varlingam(frame):
    from lingam import VARLiNGAM

    return (np.abs(VARLiNGAM(lags=MAX_LAG, criterion=None).fit(frame).adjacency_matrices_) > 0.05).any(0).T


def lucid(frame):
    from causalts import run_lucid

    return run_lucid(frame, MAX_LAG).cg_tig.any(2)


PEERS = {"tcdf": ours, "PCMCI": pcmci, "PCMCI+": pcmci_plus, "VARLiNGAM": varlingam, "causalts LUCID": lucid}


def measure(name, series):
    frame, truth = acyclic(1000, series)
    with threadpool_limits(1):
        PEERS[name](frame.iloc[:300, :3])
        start = time.perf_counter()
        found = PEERS[name](frame) & ~np.eye(series, dtype=bool)
        seconds = time.perf_counter() - start
    hits = found[frame.columns.get_indexer(truth["cause"]), frame.columns.get_indexer(truth["effect"])].sum()
    print(
        f"{series} series, {name}: {seconds:.2f} s, F1 {2 * hits / (found.sum() + len(truth)):.3f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--limit", type=float, default=120)
    arguments = parser.parse_args()
    for count in arguments.series:
        for peer in PEERS:
            process = multiprocessing.get_context("spawn").Process(target=measure, args=(peer, count))
            process.start()
            process.join(arguments.limit)
            if process.is_alive():
                process.kill()
                print(f"{count} series, {peer}: stopped after {arguments.limit:.0f} s", flush=True)
