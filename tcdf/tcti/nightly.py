"""The job of a flow: a graph's edges and a config's links, with the optima that still stand."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tcdf.discovery.graph import Graph
from tcdf.discovery.settings import DiscoverySettings
from tcdf.preprocessing.transform import Prepared
from tcdf.tcti.covariates import of_mechanisms
from tcdf.tcti.job import Job, make_job
from tcdf.tcti.links import Request, carry_over, requests
from tcdf.tcti.pipeline import with_proposals
from tcdf.tcti.records import FOLDER, read_table
from tcdf.tcti.settings import NightlyTuning, TuningSettings, TuningSetup
from tcdf.tcti.tuned import SETUP

OPTIMA = (SETUP, f"{FOLDER}links.parquet")
"""The files that a later night starts from."""


def flow_job(
    window: Prepared,
    links: Graph | Sequence[Sequence[str]] | pd.DataFrame | None,
    set_aside: Mapping[str, str],
    max_lag: int,
    settings: NightlyTuning,
    discovery: DiscoverySettings,
    earlier: Sequence[Mapping[str, bytes]] = (),
) -> Job:
    """With no links here or in the settings, the Granger test proposes them.

    `earlier` holds the files of earlier tunings, the newest first. A link that none has is searched.
    """
    tuning = TuningSettings(**{name: getattr(settings, name) for name in TuningSettings.model_fields})
    setup = TuningSetup.shared_with(discovery, tuning, max_lag, window.panel.step)
    if links is None and not settings.links:
        return with_proposals(make_job(window, None, setup, set_aside))
    by_pair = {link.pair: link for link in ([] if links is None else requests(links))}
    for link in settings.links:
        by_pair.setdefault((link.cause, link.effect), Request(link.cause, link.effect))
    alike = [
        files
        for files in earlier
        if SETUP in files and setup.continues(TuningSetup.model_validate_json(files[SETUP]))
    ]
    asked = carry_over(
        list(by_pair.values()), [read_table(files, "links") for files in alike], settings.stale_after
    )
    return make_job(
        window, asked, setup, set_aside, of_mechanisms(links) if isinstance(links, Graph) else None
    )
