"""DoWhy's anomaly attribution on the faults that have a target and a call graph, both of which it needs.

It runs in an environment of its own:

python -m venv dowhy && dowhy/bin/pip install dowhy pyarrow
dowhy/bin/python -m benchmarks.incidents_dowhy DATA_FOLDER
"""

import argparse
import time

import networkx
import numpy as np
from dowhy import gcm

from benchmarks.incident_cases import faults, report


def attribute(fault):
    """Linear mechanisms along the calls that lead to the target, and Shapley values of its outlier score."""
    graph = networkx.DiGraph(fault.calls)
    graph = graph.subgraph({fault.target, *networkx.ancestors(graph, fault.target)}).copy()
    usual = fault.normal[list(graph)].median().fillna(0)
    normal, period = (
        rows.reindex(columns=list(graph)).fillna(usual) for rows in (fault.normal, fault.period)
    )
    model = gcm.InvertibleStructuralCausalModel(graph)
    for name in graph:
        linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
        model.set_causal_mechanism(name, linear if graph.pred[name] else gcm.EmpiricalDistribution())
    gcm.fit(model, normal)
    shapley = gcm.shapley.ShapleyConfig(
        gcm.shapley.ShapleyApproximationMethods.PERMUTATION, num_permutations=10, n_jobs=1
    )
    shares = gcm.attribute_anomalies(
        model, fault.target, period, num_distribution_samples=500, shapley_config=shapley
    )
    return sorted(shares, key=lambda name: -np.mean(shares[name]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    gcm.config.disable_progress_bars()
    gcm.util.general.set_random_seed(0)
    start = time.process_time()
    scored = [
        (fault, fault.place(attribute(fault))) for fault in faults(parser.parse_args().folder, "petshop")
    ]
    report("petshop", "DoWhy with the call graph", scored)
    print(f"{(time.process_time() - start) / len(scored):.1f} s of CPU time a fault")
