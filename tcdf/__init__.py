"""Find what causes what in time series, and notice when that changes."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tcdf.analysis.why import why as why
    from tcdf.discovery.graph import Graph as Graph
    from tcdf.discovery.paper.prediction import predict as predict
    from tcdf.discovery.pipeline import discover as discover
    from tcdf.drift.result import Drift as Drift
    from tcdf.drift.watching import replay as replay
    from tcdf.drift.watching import watch as watch
    from tcdf.errors import InputError as InputError
    from tcdf.errors import TcdfError as TcdfError
    from tcdf.evaluation import evaluate as evaluate
    from tcdf.lake.reading import read as read
    from tcdf.store.loading import load as load
    from tcdf.tcti.baseline import baseline as baseline
    from tcdf.tcti.forecasting import forecast as forecast
    from tcdf.tcti.tuned import Tuned as Tuned
    from tcdf.tcti.tuning import tune as tune

__version__ = "0.2.0"

# Public names load on first use, so that `import tcdf` costs nothing.
_HOMES = {
    "InputError": "tcdf.errors",
    "TcdfError": "tcdf.errors",
    "read": "tcdf.lake.reading",
    "discover": "tcdf.discovery.pipeline",
    "Graph": "tcdf.discovery.graph",
    "predict": "tcdf.discovery.paper.prediction",
    "evaluate": "tcdf.evaluation",
    "tune": "tcdf.tcti.tuning",
    "baseline": "tcdf.tcti.baseline",
    "Tuned": "tcdf.tcti.tuned",
    "forecast": "tcdf.tcti.forecasting",
    "watch": "tcdf.drift.watching",
    "replay": "tcdf.drift.watching",
    "Drift": "tcdf.drift.result",
    "load": "tcdf.store.loading",
    "why": "tcdf.analysis.why",
}
__all__ = list(_HOMES)

# In a checkout, flows/ and tasks/ stand beside this package. The wheel has them inside it.
_CHECKOUT = Path(__file__).parent.parent
if (_CHECKOUT / "flows").is_dir() and not (Path(__file__).parent / "flows").is_dir():
    __path__.append(str(_CHECKOUT))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tcdf' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
