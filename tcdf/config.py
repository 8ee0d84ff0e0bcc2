"""The config file: one YAML document that holds every stage's settings."""

import os
import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, SecretStr

from tcdf.buckets import absolute
from tcdf.config_data import DataConfig, Period, as_list
from tcdf.config_file import ConfigPart, Schedule, beside, read_config, wrong_config
from tcdf.cron import check_cron, next_time
from tcdf.discovery.settings import FILE_SETTINGS, DiscoverySettings, is_file
from tcdf.drift.settings import DriftSettings
from tcdf.errors import InputError
from tcdf.moments import parse_moment
from tcdf.quality.settings import QualitySettings
from tcdf.redaction import has_credentials, keep_secret
from tcdf.settings import Settings
from tcdf.store.ownership import Owner
from tcdf.tcti.settings import NightlyTuning

_RETRIES = (timedelta(seconds=2), timedelta(seconds=8), timedelta(seconds=30))
_OPERATIONAL = {
    "store",
    "dask",
    "schedule",
    "notify",
    "secrets",
    "retries",
    "retention",
    "report_url",
    "name",
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def _address(address: str) -> str:
    if has_credentials(address) or not re.fullmatch(r"(\w+://)?[^\s/]+:\d{1,5}/?", address):
        raise ValueError("Write the scheduler's host and port, such as tcp://10.0.0.5:8786.")
    return address.rstrip("/")


def _web_address(url: str) -> str:
    if has_credentials(url) or not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise ValueError("Write the store's web address, such as https://example.com/graphs, with no secret.")
    return url.rstrip("/")


class DaskSettings(Settings):
    address: Annotated[str, AfterValidator(_address)] | None = None
    """A running scheduler. Without one, a cluster is started on this machine for each run."""
    workers: PositiveInt | None = None
    """The worker processes of that local cluster. By default one a core, up to 8, and one a GPU."""
    wait: Period = timedelta(minutes=2)
    """How long to wait for a cluster that has no running workers."""
    stall: Period = timedelta(hours=2)
    """A stage fails when none of its batches has finished for this long."""


class CheckedSchedule(Schedule):
    cron: Annotated[str, AfterValidator(check_cron)] = Schedule().cron


class Contacts(ConfigPart):
    """The part of a config that tells whom to notify."""

    notify: Annotated[tuple[SecretStr, ...], BeforeValidator(as_list)] = ()
    """Where alerts and failures are sent. ${NAME} stands for an environment variable."""
    secrets: dict[str, str] = {}  # noqa: RUF012
    """Environment variables to fill from Prefect Secret blocks: the variable's name, then the block's."""
    retries: Annotated[tuple[Period, ...], BeforeValidator(as_list)] = _RETRIES
    """The pauses before each new try of a stage that met a passing fault, or of a message."""

    def destinations(self) -> list[str]:
        """The addresses in `notify`, with their variables filled in. They are secret."""
        addresses = (address.get_secret_value() for address in self.notify)
        return [keep_secret(_VARIABLE.sub(_from_environment, address)) for address in addresses]


class Config(Contacts, DataConfig, DiscoverySettings):
    name: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    """The job's name. A store that has had a named job refuses every other name."""
    report_url: Annotated[str, AfterValidator(_web_address)] | None = None
    """The address at which the store is served, so that a message links to its report."""
    quality: QualitySettings = QualitySettings()
    tuning: NightlyTuning = NightlyTuning.of({})
    drift: DriftSettings = DriftSettings.of({})
    dask: DaskSettings = DaskSettings()
    schedule: CheckedSchedule = CheckedSchedule()
    retention: Period | None = None
    """Delete runs this much older than the latest one. By default every run is kept."""
    _uri: str = ""

    @property
    def owner(self) -> Owner:
        """This job, as its store knows it."""
        return Owner.of(self._uri, self.name, self.store, self.decisive())

    @property
    def schedule_zone(self) -> str:
        return self.schedule.timezone or self.zone

    def next_run(self, after: datetime) -> datetime:
        return next_time(self.schedule.cron, self.schedule_zone, after)

    @property
    def discovery(self) -> DiscoverySettings:
        given = self.model_fields_set & DiscoverySettings.model_fields.keys()
        return DiscoverySettings.model_construct(**{name: getattr(self, name) for name in given})

    def moment(self, value: str | date | None) -> datetime:
        """A date or time that the user gave, in UTC. None is now."""
        return parse_moment(value, self.zone)

    def public(self) -> dict[str, Any]:
        """Every setting, fit to be stored and shown."""
        return self.model_dump(mode="json")

    def decisive(self) -> dict[str, Any]:
        """The settings that a run's results depend on."""
        return self.model_dump(mode="json", exclude=_OPERATIONAL)


def _from_environment(variable: re.Match[str]) -> str:
    if not os.environ.get(variable[1]):
        raise InputError(f"notify uses {variable[0]}, and that environment variable is not set.")
    return os.environ[variable[1]]


def load_config(path: str | os.PathLike[str]) -> Config:
    """Read and check a config, from a file or a bucket. Relative paths start at its folder."""
    uri = absolute(path)
    # An empty key, as when all under it is commented out, is not given.
    values = {
        key: value
        for key, value in read_config(uri).items()
        if value is not None or key not in Config.model_fields
    }
    for key in values.keys() & FILE_SETTINGS:
        values[key] = [beside(uri, item) if is_file(item) else item for item in as_list(values[key])]
    try:
        config = Config.of(values).anchored(uri)
    except InputError as error:
        raise wrong_config(uri, error) from None
    config._uri = uri
    for source in config.source:
        if f"{config.store}/".startswith(f"{source.uri}/"):
            raise InputError(f"{uri}: the store lies inside the source, so runs would be read as data.")
    return config


def load_contacts(path: str) -> Contacts:
    """Whom to tell, even when the fault to tell of is in the rest of the config."""
    try:
        return Contacts.read(path)
    except InputError:
        return Contacts.read(path, without=("retries",))
