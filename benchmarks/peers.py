"""The default method beside its peers, in one run on one core. The peers are installed by hand:

pip install tigramite causalts && pip install --no-deps lingam pygam psy semopy autograd
python -m benchmarks.peers [--series 20 100] [--limit SECONDS] [--real DATA_FOLDER]
"""

import argparse
import multiprocessing
import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.scoring import links, score
from benchmarks.suites import cases
from benchmarks.systems import acyclic
from tcdf.discovery.fanning import Cores
from tcdf.discovery.pipeline import find_graph, prepare
from tcdf.discovery.settings import DiscoverySettings
from tcdf.lake.reading import read_panel
from tcdf.quality.rules import quarantine

MAX_LAG = 6
REAL = ("danube", "call_graphs", "services", "shop", "it_monitoring")


def ours(frame, lags):
    panel = read_panel(frame)
    plan = prepare(panel, DiscoverySettings(max_lag=lags, device="cpu"), quarantine(panel))
    edges = find_graph(plan, fan=Cores(count=1)).edges
    found = np.zeros((frame.shape[1],) * 2, bool)
    found[frame.columns.get_indexer(edges["cause"]), frame.columns.get_indexer(edges["effect"])] = True
    return found


def _tigramite(frame):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    return PCMCI(DataFrame(frame.to_numpy()), ParCorr())


def pcmci(frame, lags):
    result = _tigramite(frame).run_pcmci(tau_min=1, tau_max=lags, pc_alpha=0.05, fdr_method="fdr_bh")
    return (result["graph"] == "-->").any(2)


def pcmci_plus(frame, lags):
    return (_tigramite(frame).run_pcmciplus(tau_max=lags, pc_alpha=0.01)["graph"] == "-->").any(2)


def varlingam(frame, lags):
    from lingam import VARLiNGAM

    return (np.abs(VARLiNGAM(lags=lags, criterion=None).fit(frame).adjacency_matrices_) > 0.05).any(0).T


def lucid(frame, lags):
    from causalts import run_lucid

    return run_lucid(frame, lags).cg_tig.any(2)


PEERS = {"tcdf": ours, "PCMCI": pcmci, "PCMCI+": pcmci_plus, "VARLiNGAM": varlingam, "causalts LUCID": lucid}


def measure(name, series):
    frame, truth = acyclic(1000, series)
    with threadpool_limits(1):
        PEERS[name](frame.iloc[:300, :3], MAX_LAG)
        start = time.perf_counter()
        found = PEERS[name](frame, MAX_LAG) & ~np.eye(series, dtype=bool)
        seconds = time.perf_counter() - start
    hits = found[frame.columns.get_indexer(truth["cause"]), frame.columns.get_indexer(truth["effect"])].sum()
    print(
        f"{series} series, {name}: {seconds:.2f} s, F1 {2 * hits / (found.sum() + len(truth)):.3f}",
        flush=True,
    )


def measure_real(name, folder, suite):
    """For peers, gaps are interpolated, constants dropped, and each series standardised."""
    rows = []
    with threadpool_limits(1):
        PEERS[name](acyclic(1000, 3, 300)[0], 2)
        for case in cases(folder, suite):
            frame = case.data.set_index("time")
            if name != "tcdf":
                frame = frame.interpolate(limit_direction="both").loc[:, frame.std() > 0]
                frame = (frame - frame.mean()) / frame.std()
            start = time.perf_counter()
            try:
                causes, effects = PEERS[name](frame, case.call["max_lag"]).nonzero()
            except (ValueError, np.linalg.LinAlgError) as error:
                print(f"{name} failed on {case.name}, which scores as an empty graph: {error}")
                causes = effects = []
            found = links(frame.columns[causes], frame.columns[effects])
            rows.append({"seconds": time.perf_counter() - start, **score(found, set(), case.truth)})
    means = pd.DataFrame(rows).mean()[["seconds", "f1", "precision", "major found"]]
    print(f"{suite}, {name}: {means.round(2).to_dict()}", flush=True)


def within(limit, work, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=work, args=arguments)
    process.start()
    process.join(limit)
    if process.is_alive():
        process.kill()
        print(f"{arguments[-1]}, {arguments[0]}: stopped after {limit:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[20, 100])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--limit", type=float, default=120)
    parser.add_argument("--suites", nargs="+", choices=REAL, default=REAL)
    parser.add_argument("--real", metavar="DATA_FOLDER")
    arguments = parser.parse_args()
    for case in arguments.suites if arguments.real else arguments.series:
        for peer in arguments.peers:
            if arguments.real:
                within(arguments.limit, measure_real, peer, arguments.real, case)
            else:
                within(arguments.limit, measure, peer, case)
