"""What a user can set about tuning."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field

from tcdf.discovery.settings import DiscoverySettings
from tcdf.lake.options import ReadOptions
from tcdf.settings import Settings

Family = Literal["var", "mlp", "lstm", "graph-rnn", "graph-attention", "adstcn"]
Search = Literal["auto", "bayes", "grid", "random"]


class ListedLink(Settings):
    """A link to tune, whether or not discovery finds it."""

    cause: str
    effect: str


class TuningSettings(Settings):
    """How links are tuned. `max_lag`, `seed` and `device` are shared with discovery."""

    model: Family = "var"
    """The model family that predicts each target."""
    search: Search = "auto"
    """How (δ, ρ) is searched. "auto" is the grid for var, whose fits cost less than a GP's, else bayes."""
    per: Literal["link", "target"] = "link"
    """One (δ, ρ) for each link, or one for all the links into a target."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The significance level of a link's test."""
    budget: int | None = Field(None, ge=1)
    """The (δ, ρ) points that a Bayesian or random search scores. By default a quarter of the grid."""
    covariates: int = Field(8, ge=0)
    """The most series, beside its listed causes, that a target's models control for."""
    slices: int = Field(8, ge=1, le=100)
    """The most clusters that a target's lagged inputs are cut into."""
    support: float = Field(0.98, gt=0.5, le=1)
    """The share of training rows that count as near a cluster. A row further out is deferred."""
    curves: bool = True
    """Let var bend the inputs whose effect is not monotone. False keeps it linear, as in the paper."""
    penalty: Literal["group", "hierarchical"] = "group"
    """The lasso on a network's first layer: on each series, or nested so that long lags go first."""
    epochs: int = Field(40, ge=2)
    """The most passes over the training rows for a network. A warm start takes a quarter as many."""


class TuneOptions(ReadOptions, total=False):
    """The keywords of `tcdf.tune` that its signature does not spell out."""

    drivers: str | Sequence[str]
    per: Literal["link", "target"]
    alpha: float
    budget: int | None
    covariates: int
    slices: int
    support: float
    curves: bool
    penalty: Literal["group", "hierarchical"]
    epochs: int


class NightlyTuning(TuningSettings):
    """The `tuning` section of a config."""

    enabled: bool = True
    """Tune the edges of each night's graph."""
    links: tuple[ListedLink, ...] = ()
    """Links to tune beside the graph's edges, each as {cause: ..., effect: ...}."""
    stale_after: int = Field(14, ge=1)
    """The runs after which a stored (δ, ρ) is searched for again."""


class TuningSetup(Settings):
    """Everything but the data and the links that a result depends on."""

    tuning: TuningSettings
    max_lag: int
    step: timedelta | None
    seed: int
    device: str
    events: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    @classmethod
    def shared_with(
        cls, discovery: DiscoverySettings, tuning: TuningSettings, max_lag: int, step: timedelta | None
    ) -> Self:
        shared = {name: getattr(discovery, name) for name in ("seed", "device", "events")}
        return cls(tuning=tuning, max_lag=max_lag, step=step, **shared)

    def continues(self, earlier: Self) -> bool:
        """Whether a (δ, ρ) that was found under `earlier` means the same here."""
        return (self.tuning, self.max_lag, self.step) == (earlier.tuning, earlier.max_lag, earlier.step)
