"""The store's record of what people have decided: accepted changes, mutes and new baselines."""

from collections.abc import Callable

from pydantic import TypeAdapter, ValidationError

from tcdf.drift.decisions import Decisions
from tcdf.errors import InputError
from tcdf.store.runs import Store

_FILE = "decisions.json"


def read_decisions(store: Store) -> Decisions:
    return _parsed(store.state.get(_FILE))


def edit_decisions(store: Store, change: Callable[[Decisions], Decisions]) -> None:
    """Store `change(the decisions so far)`, losing none that someone else makes meanwhile."""
    store.state.update_file(
        _FILE, lambda old: TypeAdapter(Decisions).dump_json(change(_parsed(old)), indent=2)
    )


def _parsed(content: bytes | None) -> Decisions:
    try:
        return TypeAdapter(Decisions).validate_json(content or b"{}")
    except ValidationError:
        raise InputError(f"The store's state/{_FILE} is damaged. Restore it, or delete it.") from None
