"""How a graph is scored. Self-loops are left out, and a service's p50 and p99 count as one latency."""

import re

import numpy as np


def links(causes, effects):
    merged = ([re.sub(r"latency_p\d+$", "latency", name) for name in names] for names in (causes, effects))
    return {(cause, effect) for cause, effect in zip(*merged, strict=True) if cause != effect}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true)) if found or true else 1.0


def score(edges, pairs, truth):
    """Of sets of (cause, effect) `edges` and of undirected `pairs`."""
    true = links(truth["cause"], truth["effect"])
    major = truth[truth["major"]] if "major" in truth else truth
    major = links(major["cause"], major["effect"])
    # Only a link that runs one way can be pointed wrongly.
    one_way = {link for link in true if link[::-1] not in true}
    arrows = [link in one_way for link in edges if link in one_way or link[::-1] in one_way]
    return {
        "f1": f1(edges, true),
        "precision": len(edges & true) / len(edges) if edges else float(not true),
        "major found": len(edges & major) / len(major) if major else np.nan,
        "f1 undirected": f1(set(map(frozenset, edges | pairs)), set(map(frozenset, true))),
        "arrows right": np.mean(arrows) if arrows else np.nan,
        "false edges": len(edges - true),
        "pairs": len(pairs),
    }


def found_by(graph):
    return links(graph.edges["cause"], graph.edges["effect"]), links(
        graph.pairs["first"], graph.pairs["second"]
    )
