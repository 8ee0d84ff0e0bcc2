"""`tcdf.why` on faults that were injected into running systems, beside ranking by z-score.

python -m benchmarks.incidents DATA_FOLDER [--systems sockshop nezha petshop]
"""

import argparse
import logging

import tcdf
from benchmarks.incident_cases import SYSTEMS, faults, report


def z_score(fault):
    """The shift of each series' mean in its normal standard deviations. One that was constant has none."""
    normal = fault.normal.loc[:, fault.normal.nunique() > 1]
    shift = ((fault.period.mean() - normal.mean()) / normal.std()).abs()
    return shift.dropna().sort_values(ascending=False).index


def why(fault, **options):
    found = tcdf.why(fault.data, fault.start, fault.end, fault.target, fault.reference, **options)
    return found.causes["series"]


def why_with_calls(fault):
    return why(fault, required=fault.calls) if fault.calls else None


METHODS = {"z-score": z_score, "why": why, "why with the call graph": why_with_calls}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    arguments = parser.parse_args()
    logging.getLogger("tcdf").setLevel(logging.ERROR)
    for system in arguments.systems:
        for name, method in METHODS.items():
            rankings = ((fault, method(fault)) for fault in faults(arguments.folder, system))
            report(system, name, [(one, one.place(ranks)) for one, ranks in rankings if ranks is not None])
