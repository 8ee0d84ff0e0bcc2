"""The keys of a config that say where its data is. Reading only these is quick, and needs no orchestrator."""

import os
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from tcdf.config_file import Placement, beside
from tcdf.errors import InputError
from tcdf.lake.settings import Source
from tcdf.settings import parse_duration


def parse_period(value: object) -> timedelta:
    if (duration := parse_duration(value)) <= timedelta(0):
        raise InputError(f"{value!r} is not longer than zero.")
    return duration


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _sources(value: Any) -> Any:
    """A bare source is its URI."""
    return [{"uri": one} if isinstance(one, str) else one for one in as_list(value)]


Period = Annotated[timedelta, BeforeValidator(parse_period)]


class DataConfig(Placement):
    source: Annotated[tuple[Source, ...], BeforeValidator(_sources), Field(min_length=1)]
    """The data: one table, or a list of tables to join."""
    window: Period
    """How much data before the as-of each run uses."""

    def anchored(self, path: str | os.PathLike[str]) -> Self:
        """With relative paths starting at the folder of the config file."""
        if not all(source.uri for source in self.source):
            raise InputError("source.uri is missing. Give the file, folder or bucket that holds the data.")
        sources = tuple(
            source if source.catalog else source.model_copy(update={"uri": beside(path, source.uri)})
            for source in self.source
        )
        return self.model_copy(update={"source": sources, "store": beside(path, self.store)})
