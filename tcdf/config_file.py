"""Read a config file, and the few keys that say where its runs are. `tcdf.config` checks all the others."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from tcdf.buckets import absolute, bucket_errors, check_uri, is_remote, open_store
from tcdf.documents import parse_yaml
from tcdf.errors import InputError
from tcdf.moments import Zone
from tcdf.redaction import MASK
from tcdf.settings import Settings

_LARGEST_FILE = 1_000_000
_QUOTED_ADDRESS = re.compile(r"(?<=://)[^'\s]+(?=')")


class Schedule(Settings):
    cron: str = "0 2 * * *"
    """When `tcdf serve` starts a run."""
    timezone: Zone | None = None
    """The zone of the cron's times."""


class ConfigPart(Settings):
    """Some of a config's keys, which can be used even when the rest of it is wrong."""

    @classmethod
    def read(cls, path: str | os.PathLike[str], without: tuple[str, ...] = ()) -> Self:
        uri = absolute(path)
        values = read_config(uri)
        given = {key: values[key] for key in cls.model_fields.keys() - without if values.get(key) is not None}
        try:
            return cls.of(given)
        except InputError as error:
            raise wrong_config(uri, error) from None


class Placement(ConfigPart):
    """Where a config's runs are published, and the zone of the dates that choose among them."""

    store: Annotated[str, Field(min_length=1), AfterValidator(check_uri)]
    """Where runs are published: a folder, or s3://, gs:// or az://."""
    timezone: Zone | None = None
    """The zone of dates on the command line. By default the schedule's, or UTC."""
    schedule: Schedule = Schedule()

    @property
    def zone(self) -> str:
        return self.timezone or self.schedule.timezone or "UTC"


def beside(config_path: str | os.PathLike[str], uri: str) -> str:
    """A path that a config names, made absolute from the config's folder."""
    return absolute(uri, absolute(config_path).rpartition("/")[0] or "/")


def wrong_config(uri: str, error: InputError) -> InputError:
    # A webhook's address under the wrong key would be quoted as a wrong value.
    return InputError(f"{uri}: {_QUOTED_ADDRESS.sub(MASK, str(error))}")


def read_config(uri: str) -> dict[str, Any]:
    folder, _, name = uri.rpartition("/")
    content = None
    with suppress(FileNotFoundError), bucket_errors(uri):
        if is_remote(uri):
            content = open_store(folder).get(name).bytes().to_bytes()
        elif Path(uri).is_file():
            with Path(uri).open("rb") as file:
                content = file.read(_LARGEST_FILE + 1)
    if content is None:
        raise InputError(f"There is no config file at {uri}. `tcdf init` writes one.")
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{uri} is over 1 MB, which is too large for a config file.")
    values = parse_yaml(content, uri)
    if not isinstance(values, dict):
        raise InputError(f"{uri} holds no settings. It needs at least source, window and store.")
    return values
