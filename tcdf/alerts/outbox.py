"""Messages wait in the store until every address has taken them. None is lost, and no rerun repeats one."""

import hashlib
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from tcdf.alerts import message
from tcdf.alerts.delivery import ANSWER_SECONDS, Message, label, send_to
from tcdf.drift.result import NEWS, News
from tcdf.errors import InputError
from tcdf.store.run import Run
from tcdf.store.runs import Store, stamp

_FILE = "outbox.json"
# Another run leaves a message alone while one may be sending it: whole, then in short, each with two waits.
_CLAIM_SECONDS = 4 * ANSWER_SECONDS
# As Apprise quotes the HTTP statuses by which a service objects to a message, and not to its sender.
_OBJECTION = re.compile(r"error=(400|413|422)\b")


@dataclass
class Letter:
    message: Message
    taken_by: list[str] = field(default_factory=list)
    failed_at: list[str] = field(default_factory=list)
    claimed_until: float = 0


def _from_format_1(letter: Any) -> Any:
    """Format 1 held a title, and a body whose last line named the report."""
    if not isinstance(letter, dict) or not isinstance(letter.get("body"), str):
        return letter
    text, _, link = letter["body"].partition("\nReport: ")
    return letter | {"message": {"title": letter.get("title"), "paragraphs": [text], "link": link}}


@dataclass
class Ledger:
    told: dict[str, list[str]] = field(default_factory=dict)
    """For each night, the keys of the news that has been queued."""
    waiting: dict[str, Annotated[Letter, BeforeValidator(_from_format_1)]] = field(default_factory=dict)
    down: set[str] = field(default_factory=set)
    """The addresses that failed at a new message, and have taken none since."""


class Outbox:
    def __init__(self, store: Store, report_url: str | None = None) -> None:
        self._store = store
        self._report_url = report_url

    def ledger(self) -> Ledger:
        return self._parsed(self._store.state.get(_FILE))

    def untold(self, run: Run) -> Iterator[tuple[Run, News]]:
        """What is not yet queued of this run, and of those before it that crashed once published."""
        told, runs = self.ledger().told, [run]
        for earlier in self._store.runs(before=run.as_of):
            if stamp(earlier.as_of) in told or NEWS not in earlier:
                break
            runs.append(earlier)
        for each in reversed(runs):
            news = News.read(each)
            yield each, message.only(news, message.items(news).keys() - told.get(stamp(each.as_of), []))

    def queue(self, run: Run, news: News, *, send: bool) -> None:
        """Record the news as told and, if it is to be sent and there is any, make its message."""

        def add(ledger: Ledger) -> None:
            told = ledger.told.setdefault(stamp(run.as_of), [])
            fresh = [key for key in message.items(news) if key not in told]
            told += fresh
            if fresh and send:
                composed = message.compose(
                    message.only(news, fresh), run.report_link(self._report_url), self._store.uri
                )
                ledger.waiting[f"{stamp(run.as_of)}-{fresh[0]}"] = Letter(composed)

        self._edit(add)

    def keep(self, key: str, unsent: Message, taken_by: Iterable[str]) -> None:
        """Have later runs deliver a message that only these addresses have taken. Keys sort by time."""
        letter = Letter(unsent, [*map(_mark, taken_by)])
        self._edit(lambda ledger: ledger.waiting.update({key: letter}))

    def deliver(self, addresses: Sequence[str], pauses: Iterable[float] = ()) -> list[str]:
        """Send all that waits, oldest first, and again after each pause. Returns the last try's faults.

        An address that was down already gets one try, so that it slows no backfill.
        """
        down = self.ledger().down
        faults = self._try(addresses)
        for pause in pauses:
            if not (again := [address for address in faults if _mark(address) not in down]):
                break
            time.sleep(pause)
            faults = {address: faults[address] for address in faults if address not in again}
            faults |= self._try(addresses, only=again)
        return [f"{label(addresses.index(address), address)}: {fault}" for address, fault in faults.items()]

    def _try(self, addresses: Sequence[str], only: Sequence[str] = ()) -> dict[str, str]:
        """A refusal is quick, and holds no later message up. After a time-out only the newest is tried."""
        faults: dict[str, str] = {}
        silent: set[str] = set()
        keys = sorted(self.ledger().waiting)
        for key in keys:
            for address in only or addresses:
                if address in silent and key != keys[-1]:
                    continue
                began = time.monotonic()
                if fault := self._send(key, address, addresses):
                    faults[address] = fault
                    if time.monotonic() - began >= ANSWER_SECONDS:
                        silent.add(address)
        return faults

    def _send(self, key: str, address: str, addresses: Sequence[str]) -> str | None:
        mark, everyone = _mark(address), {*map(_mark, addresses)}

        def claim(ledger: Ledger) -> tuple[Message, bool, bool] | None:
            letter = ledger.waiting.get(key)
            if letter and everyone <= {*letter.taken_by}:
                del ledger.waiting[key]  # The address that it waited for has left the config.
            if not letter or mark in letter.taken_by or letter.claimed_until >= time.time():
                return None
            letter.claimed_until = time.time() + _CLAIM_SECONDS
            return letter.message, mark in letter.failed_at, mark not in ledger.down

        def settle(ledger: Ledger) -> None:
            if not (letter := ledger.waiting.get(key)):
                return
            letter.claimed_until = 0
            if not fault:
                letter.taken_by.append(mark)
                ledger.down.discard(mark)
            elif mark not in letter.failed_at:
                letter.failed_at.append(mark)
                ledger.down.add(mark)
            if everyone <= {*letter.taken_by}:
                del ledger.waiting[key]

        if not (claimed := self._edit(claim)):
            return None
        whole, failed_before, takes_others = claimed
        fault = send_to(address, whole)
        if fault and failed_before and (takes_others or _OBJECTION.search(fault)):
            fault = send_to(address, replace(whole, paragraphs=()))
        self._edit(settle)
        return fault

    def _edit(self, change: Callable[[Ledger], Any]) -> Any:
        """Returns what `change` returned for the ledger that was stored."""
        results = []

        def changed(content: bytes | None) -> bytes | None:
            results.append(change(ledger := self._parsed(content)))
            after = TypeAdapter(Ledger).dump_json(ledger)
            return None if after == content else after

        self._store.state.update_file(_FILE, changed)
        return results[-1]

    def _parsed(self, content: bytes | None) -> Ledger:
        try:
            return TypeAdapter(Ledger).validate_json(content or b"{}")
        except ValidationError:
            raise InputError(f"{self._store.state.uri}/{_FILE} is damaged. Restore it.") from None


def _mark(address: str) -> str:
    """Enough of a hash to tell a few addresses apart, and too little to confirm a guess at a secret."""
    return hashlib.sha256(address.encode()).hexdigest()[:5]
