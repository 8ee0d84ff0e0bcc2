"""The store's index.html: its nights, incidents and data problems over time.

index.html lists the latest nights, and nights/<month>.html all of one month's. Each page carries its own list
as JSON, so a night rewrites two pages of bounded size, each atomically, and reads no older run.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Self

from pydantic import BaseModel, ValidationError

from tcdf.drift.result import News
from tcdf.errors import InputError
from tcdf.report.environment import template
from tcdf.report.status import DataStatus, headline
from tcdf.store.run import Run
from tcdf.store.runs import Store

INDEX = "index.html"
LATEST_NIGHTS = 90
# Of one night's incidents and of its notices. Its report has the rest.
_MOST_LISTED = 10
_LISTING = re.compile(rb'<script id="listing" type="application/json">(.*?)</script>', re.DOTALL)


class Entry(BaseModel, frozen=True):
    """What the index shows of one run."""

    run: str
    as_of: datetime
    headline: str
    incidents: dict[str, str]
    """The headline of each open incident, by its id."""
    new: int
    open: int
    broken: int
    notices: list[str]

    @classmethod
    def of(cls, run: Run) -> Self:
        news = News.read(run)
        data = DataStatus.read(news, run)
        told = [incident for incident in news.incidents if incident.raised is not None]
        told.sort(key=lambda incident: incident.raised != news.as_of)
        return cls(
            run=run.id,
            as_of=run.as_of,
            headline=headline(news, data),
            incidents={incident.id: incident.sentence for incident in told[:_MOST_LISTED]},
            new=sum(incident.raised == news.as_of for incident in told),
            open=len(told),
            broken=len(data.broken),
            notices=[notice.sentence for notice in (*news.data, *news.config)][:_MOST_LISTED],
        )


class Listing(BaseModel):
    nights: list[Entry] = []
    """Newest first."""
    months: set[str] = set()

    def add(self, entries: Collection[Entry], most: int | None = None) -> None:
        """Of one as-of's runs, the last stands, in whichever order they come."""
        ordered = sorted([*self.nights, *entries], key=lambda entry: entry.run, reverse=True)
        self.nights = [next(runs) for _, runs in groupby(ordered, lambda entry: entry.as_of)][:most]
        self.months |= {_month(entry.run) for entry in entries}

    def drop(self, run_ids: Collection[str], months: Collection[str] = ()) -> None:
        self.nights = [entry for entry in self.nights if entry.run not in run_ids]
        self.months -= set(months)


@dataclass(frozen=True)
class Index:
    store: Store
    zone: str = "UTC"

    def add(self, *runs: Run) -> None:
        """Where the store has no index that can be read, all of its runs are listed, once."""
        entries = _entries(runs if _parse(self.store.root.get(INDEX)) else self.store.runs())
        for month in {_month(entry.run) for entry in entries}:
            own = [entry for entry in entries if _month(entry.run) == month]
            self._update(month, lambda listing, own=own: listing.add(own))  # type: ignore[misc]
        self._update(None, lambda listing: listing.add(entries, LATEST_NIGHTS))

    def drop(self, run_ids: Collection[str]) -> None:
        """Call this before the runs are deleted, so that a crash between the two leaves no dead link."""
        if not run_ids or not _parse(self.store.root.get(INDEX)):
            return
        doomed = set(run_ids)
        months = set(map(_month, doomed))
        emptied = [month for month in months if not self._update(month, lambda old: old.drop(doomed)).nights]
        self._update(None, lambda listing: listing.drop(doomed, emptied))
        for month in emptied:
            del self.store.root[_page(month)]

    def _update(self, month: str | None, change: Callable[[Listing], None]) -> Listing:
        listing = Listing()

        def rewritten(content: bytes | None) -> bytes:
            nonlocal listing
            change(listing := _parse(content) or Listing())
            page = template("index.html").render(listing=listing, month=month, zone=self.zone)
            return page.encode()

        self.store.root.update_file(_page(month), rewritten)
        return listing


def _entries(runs: Iterable[Run]) -> list[Entry]:
    entries = []
    for run in runs:
        with suppress(InputError):  # It has no drift result and so no report, or its files are damaged.
            entries.append(Entry.of(run))
    return entries


def _parse(page: bytes | None) -> Listing | None:
    if found := _LISTING.search(page or b""):
        with suppress(ValidationError):
            return Listing.model_validate_json(found[1])
    return None


def _month(run_id: str) -> str:
    return f"{run_id[:4]}-{run_id[4:6]}"


def _page(month: str | None) -> str:
    return f"nights/{month}.html" if month else INDEX
