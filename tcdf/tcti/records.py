"""What the tuning of some targets found: rows of the result's tables, and forecasters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tcdf.parquet import read_frame
from tcdf.tcti.arrays import Arrays, nest, pack
from tcdf.tcti.forecaster import Forecaster
from tcdf.tcti.links import Request
from tcdf.tcti.models import ModelFit

_PAIR = {"cause": "str", "effect": "str"}
COLUMNS = {
    "links": _PAIR
    | {"delta": "Int64", "rho": "float64", "p_value": "float64", "significant": "bool", "deferred": "float64"}
    | {"lasts": "timedelta64[ns]", "tcti": "float64", "conover": "float64", "evaluations": "int64"}
    | {"age": "Int64", "lag": "Int64", "sign": "Int64", "strength": "float64", "note": "str"},
    "trials": _PAIR
    | {"delta": "int64", "rho": "float64", "recall": "float64", "evidence": "float64", "deferred": "float64"},
    "slices": _PAIR
    | {"slice": "str", "share": "float64", "importance": "float64", "variance": "float64", "kept": "bool"},
    "model_links": _PAIR | {"weight": "float64"},
}
FOLDER = "tuning/"
MODELS = f"{FOLDER}models.parquet"


@dataclass
class Records:
    links: list[dict[str, Any]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    slices: list[dict[str, Any]] = field(default_factory=list)
    model_links: list[dict[str, Any]] = field(default_factory=list)
    forecasters: dict[str, Forecaster] = field(default_factory=dict)

    def skip(self, link: Request, note: str) -> None:
        self.links.append(link.record | {"significant": False, "evaluations": 0, "note": note})

    def read_links(self, inputs: Sequence[str], fit: ModelFit) -> None:
        """The paper's Inference: the links that a model's non-zero parameters hold."""
        weights = zip(inputs, fit.strengths, strict=True)
        self.model_links += [{"cause": c, "effect": inputs[0], "weight": w} for c, w in weights if w]

    def files(self) -> dict[str, bytes]:
        tables = {
            name: pd.DataFrame(
                {
                    key: pd.array([row.get(key) for row in getattr(self, name)], kind)
                    for key, kind in kinds.items()
                }
            )
            for name, kinds in COLUMNS.items()
        }
        return to_files(tables, self.forecasters, {})


def to_files(
    tables: Mapping[str, pd.DataFrame], forecasters: Mapping[str, Forecaster], arrays: Arrays
) -> dict[str, bytes]:
    """Among the models' arrays, each forecaster has a numbered folder."""
    for number, forecaster in enumerate(forecasters.values()):
        arrays |= nest(str(number), forecaster.arrays())
    files = {f"{FOLDER}{name}.parquet": table.to_parquet(index=False) for name, table in tables.items()}
    return files | {MODELS: pack(arrays)}


def read_forecasters(folders: Mapping[str, Arrays]) -> dict[str, Forecaster]:
    found = (Forecaster.from_arrays(arrays) for folder, arrays in folders.items() if folder.isdecimal())
    return {forecaster.inputs[0]: forecaster for forecaster in found}


def read_table(files: Mapping[str, bytes], name: str) -> pd.DataFrame:
    """A column that an earlier store format lacks is empty."""
    return read_frame(files[f"{FOLDER}{name}.parquet"]).reindex(columns=list(COLUMNS[name]))
