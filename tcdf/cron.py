"""Cron schedules, read by the code of the Prefect server that starts the runs. Other readings differ."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib import import_module
from zoneinfo import ZoneInfo


def next_time(cron: str, zone: str, after: datetime) -> datetime:
    import_module("tcdf.telemetry")
    from prefect.server.schemas.schedules import CronSchedule

    dates = CronSchedule(cron=cron, timezone=zone).get_dates(1, after + timedelta(seconds=1))
    with ThreadPoolExecutor(1) as thread:  # The caller's may have an event loop running, as in a notebook.
        (time,) = thread.submit(asyncio.run, dates).result()
    return datetime.fromtimestamp(time.timestamp(), ZoneInfo(zone))


def check_cron(cron: str) -> str:
    with suppress(ValueError):
        if len(cron.split()) == 5 and next_time(cron, "UTC", datetime.now(UTC)):
            return cron
    raise ValueError(f'{cron!r} is not a cron schedule. "0 2 * * *" is 02:00 every day.')
