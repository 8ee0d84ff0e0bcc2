"""Send a message to Slack, e-mail, a webhook or anything else that Apprise knows. Addresses are secret."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tcdf.errors import InputError, TcdfError
from tcdf.redaction import redact

if TYPE_CHECKING:
    from apprise import NotifyBase

ANSWER_SECONDS = 30
"""To connect, and again to answer. Apprise's own 4 s would count a slow success as a failure."""
# About two screens of a chat. Whoever needs more opens the report.
_MOST_BYTES = 4000
# The markup that Apprise puts round a title that it moves into the body, and its room for "[1/2]".
_TITLE_MARKUP = 16


@dataclass(frozen=True)
class Message:
    title: str
    paragraphs: tuple[str, ...] = ()
    """Plain text, with what matters most first. A service with too little room gets the first lines."""
    link: str = ""
    """Where the whole of it can be read. It is kept when paragraphs are cut."""

    def body(self, fits: Callable[[str], bool] = lambda body: True) -> str:
        """As many whole lines as fit, or else as much of the first line as does."""
        text = "\n\n".join(self.paragraphs)
        ending = f"Report: {self.link}" if self.link else ""

        def cut(length: int) -> str:
            kept = text[:length].rstrip() + (" …" if length < len(text) else "")
            return f"{kept}\n{ending}".strip() or self.title

        if fits(cut(len(text))):
            return cut(len(text))
        length = max(0, bisect_left(range(len(text)), True, key=lambda length: not fits(cut(length))) - 1)
        lines = text[: length + 1].split("\n")[:-1]
        while lines and lines[-1][-1:] in ("", ":"):  # A heading is no use without its first line.
            lines.pop()
        return cut(len("\n".join(lines)) or length)


def send_to(address: str, message: Message) -> str | None:
    """Try once. Returns what went wrong, or None."""
    import apprise

    # Its log may quote an address. What it has to say comes back in the result.
    logging.getLogger("apprise").propagate = False
    service = apprise.Apprise.instantiate(address)
    if service is None:
        return "This is no address that Apprise knows. A webhook's starts with jsons://, not https://."
    for wait in ("socket_connect_timeout", "socket_read_timeout"):
        if wait not in vars(service):  # Unless the address sets it, with cto= or rto=.
            setattr(service, wait, ANSWER_SECONDS)
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # Where not even the link fits.
    body = message.body(lambda body: _fits(service, message.title, body))
    # Declared as text, so that each service escapes the series' names in its own way.
    result = apprise.Apprise(service).notify(
        body, message.title, body_format=apprise.NotifyFormat.TEXT, timeout=sum(service.request_timeout)
    )
    if result:
        return None
    reasons = dict.fromkeys(entry.message for entry in result.logs())
    return redact(" ".join(reasons).replace(address, "***")) or "There was no answer."


def _fits(service: "NotifyBase", title: str, body: str) -> bool:
    """Counted in bytes, as some services do, and after the service's escapes."""
    from apprise import NotifyFormat, OverflowMode
    from apprise.conversion import convert_between

    if len(body.encode()) > _MOST_BYTES:
        return False
    if service.overflow_mode == OverflowMode.SPLIT:
        return True
    shares_room = service.title_maxlen <= 0 or service.overflow_amalgamate_title
    text = f"{title}\r\n{body}" if shares_room else body
    if 0 < service.body_max_line_count <= text.count("\n"):
        return False
    form = service.resolve_format(NotifyFormat.TEXT)
    escaped = service.dialect_convert(convert_between(NotifyFormat.TEXT, form, text), form)
    return (
        len(escaped.encode()) + _TITLE_MARKUP * shares_room <= service.body_maxlen - service.overflow_buffer
    )


def label(number: int, address: str) -> str:
    scheme, found, _ = address.partition("://")
    return f"notify address {number + 1}" + (f" ({scheme})" if found and scheme.isalnum() else "")


def send(addresses: Sequence[str], message: Message) -> list[str]:
    """Returns a line for each address that did not take it."""
    faults = [send_to(address, message) for address in addresses]
    return [f"{label(number, addresses[number])}: {fault}" for number, fault in enumerate(faults) if fault]


def send_trial(addresses: Sequence[str]) -> list[str]:
    """Returns a line for each address, and raises unless all of them took the message."""
    if not addresses:
        raise InputError("The config has no notify addresses to try. Add notify: [URL, ...].")
    trial = Message("tcdf: a trial message", ("Alerts will arrive here. Nothing has changed.",))
    if faults := send(addresses, trial):
        raise TcdfError("\n".join(["The trial message did not reach every address.", *faults]))
    return [f"{label(number, address)} took the trial message." for number, address in enumerate(addresses)]
