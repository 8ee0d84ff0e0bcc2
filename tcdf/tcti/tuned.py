"""What tuning returns, and its stored form: Parquet and JSON, with no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from tcdf.errors import InputError
from tcdf.preprocessing.transform import Transform
from tcdf.tcti import format_1
from tcdf.tcti.arrays import nest, unnest, unpack
from tcdf.tcti.forecaster import Forecaster
from tcdf.tcti.origin import Origin
from tcdf.tcti.records import COLUMNS, FOLDER, MODELS, read_forecasters, read_table, to_files
from tcdf.tcti.settings import TuningSetup

__all__ = ["SETUP", "Tuned", "read_table"]
SETUP, TRANSFORM = f"{FOLDER}setup.json", f"{FOLDER}transform/"


@dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    links: pd.DataFrame
    """Each link's δ and ρ, and its one test on the latest rows."""
    trials: pd.DataFrame
    """Each (δ, ρ) that a search scored on the development rows, in order."""
    slices: pd.DataFrame
    """For each link, the conditions under which it was tested, and which of them ρ keeps."""
    model_links: pd.DataFrame
    """The inputs that keep non-zero parameters in each target's model."""
    forecasters: dict[str, Forecaster]
    transform: Transform
    """What the forecasters read the series through."""
    origin: Origin
    setup: TuningSetup
    format_1_files: Mapping[str, bytes] | None = None
    """Format 2 cannot hold format 1's cycles, so a result of that format is written as it was read."""

    @property
    def recall(self) -> float:
        """w (Eq. 2): the share of the links that are significant on the test rows."""
        return float(self.links["significant"].mean())

    @property
    def evaluations(self) -> int:
        """The (δ, ρ) points that a search scored: the most, where links were searched one by one."""
        return int(self.links["evaluations"].to_numpy().max(initial=0))

    @property
    def parameters(self) -> int:
        """How many parameters the forecasters had to learn."""
        return sum(forecaster.fit.parameters for forecaster in self.forecasters.values())

    def annotate(self, edges: pd.DataFrame) -> pd.DataFrame:
        """A graph's edges with delta, rho, tcti_p_value, significant and deferred."""
        columns = self.links[["cause", "effect", "delta", "rho", "p_value", "significant", "deferred"]]
        return edges.merge(columns.rename(columns={"p_value": "tcti_p_value"}), "left", ["cause", "effect"])

    def files(self) -> dict[str, bytes]:
        """The stored form, which `from_files` loads."""
        if self.format_1_files:
            return dict(self.format_1_files)
        tables = {name: getattr(self, name) for name in COLUMNS}
        files = to_files(tables, self.forecasters, nest("origin", self.origin._asdict()))
        files |= {TRANSFORM + name: content for name, content in self.transform.files().items()}
        return files | {SETUP: self.setup.model_dump_json(indent=1).encode()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """Load what `files` gave, or a stored run."""
        if SETUP not in files:
            raise InputError(
                "This run holds no tuned models. Run `tcdf tune`, or turn tuning on in its config."
            )
        own = {name: files[name] for name in files if name.startswith(FOLDER)}
        folders = unnest(unpack(own[MODELS]))
        if is_format_1 := "scaling" in folders:
            transform, origin = format_1.migrated(folders["scaling"])
        else:
            transform = Transform.from_files({name.removeprefix(TRANSFORM): own[name] for name in own})
            origin = Origin(**folders["origin"])
        return cls(
            **{name: read_table(own, name) for name in COLUMNS},
            forecasters=read_forecasters(folders),
            transform=transform,
            origin=origin,
            setup=TuningSetup.model_validate_json(own[SETUP]),
            format_1_files=own if is_format_1 else None,
        )

    def __repr__(self) -> str:
        return (
            f"Tuned {self.setup.tuning.model}: {self.links['significant'].sum()} of {len(self.links)} links "
            f"significant, forecasters for {len(self.forecasters)} series"
        )
