"""A small web shop's metrics as one wide table, with lagged causes and one edge that ends."""

import pandas as pd

from tcdf.planted import Link, System, as_metrics

_DAY = 288
_CHANGED_AT = 16 * _DAY + 36  # 2026-03-17 03:00
SHOP = System(
    memory={
        "requests": 0.6,
        "cache_hit_rate": 0.5,
        "batch_jobs": 0.4,
        "room_temperature": 0.7,
        "api_cpu": 0.3,
        "db_queries": 0.2,
        "disk_writes": 0.3,
        "db_latency": 0.3,
        "queue_depth": 0.5,
        "api_latency": 0.2,
        "error_rate": 0.1,
        "checkouts": 0.3,
    },
    links=[
        Link("requests", "api_cpu", 1, 0.7),
        Link("requests", "db_queries", 1, 0.6),
        Link("cache_hit_rate", "db_queries", 1, -0.6, rows=(0, _CHANGED_AT)),
        Link("batch_jobs", "disk_writes", 2, 0.6),
        Link("db_queries", "db_latency", 1, 0.5),
        Link("disk_writes", "db_latency", 3, 0.4),
        Link("api_cpu", "queue_depth", 2, 0.5),
        Link("db_latency", "api_latency", 1, 0.6),
        Link("queue_depth", "api_latency", 2, 0.4),
        Link("api_latency", "error_rate", 3, 0.5),
        Link("requests", "checkouts", 4, 0.5),
        Link("error_rate", "checkouts", 2, -0.4),
    ],
)


def shop_metrics(seed: int) -> pd.DataFrame:
    """Twelve series at five minutes, from 1 to 17 March 2026. At 03:00 on the last day, an edge ends.

    Parameters
    ----------
    seed
        Seeds the noise, the cycles and the units.

    Returns
    -------
    DataFrame
        A column for each series, with a time index.

    Examples
    --------
    >>> shop_metrics(seed=0).shape
    (4896, 12)
    """
    return as_metrics(SHOP.simulate(17 * _DAY, seed), seed, start="2026-03-01", scales=(1, 100))
