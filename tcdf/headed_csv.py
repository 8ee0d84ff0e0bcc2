"""Small CSV files that people write by hand or in a spreadsheet: known edges, tiers, a true graph."""

import io
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from tcdf.buckets import bucket_errors, is_remote, open_store
from tcdf.errors import InputError


def read_cells(uri: str, header: Collection[str], what: str) -> pd.DataFrame:
    """Every cell as text, from the row that has the words of `header` on, or from the first if none has."""
    try:
        content = unicodedata.normalize("NFC", _content(uri).decode("utf-8-sig"))
        lines = [line for line in content.splitlines() if line.strip(',; \t"')]
        words = [set(re.split(r'\s*[,;\t|"]\s*', line.lower().strip())) for line in lines]
        text = "\n".join(lines[next((at for at, found in enumerate(words) if found.issuperset(header)), 0) :])
        separator = max(",;\t|", key=text.partition("\n")[0].count)
        return pd.read_csv(io.StringIO(text), sep=separator, header=None, dtype=str, na_filter=False).map(
            str.strip
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {what} from {uri}: {error}") from None


def read_columns(uri: str, header: tuple[str, ...], what: str) -> list[tuple[str, ...]]:
    """The rows of these columns. Other columns are ignored."""
    cells = read_cells(uri, header, what)
    names = [cell.lower() for cell in cells.iloc[0]]
    if any(names.count(name) != 1 for name in header):
        raise InputError(f"{uri} needs a header with the columns {' and '.join(header)}, once each.")
    rows = list(cells.iloc[1:, [names.index(name) for name in header]].itertuples(index=False, name=None))
    if not rows:
        raise InputError(f"{uri} has a header and no rows.")
    if partial := next((row for row in rows if not all(row)), None):
        raise InputError(f"{uri} has a row that lacks its {header[partial.index('')]}: {', '.join(partial)}.")
    return rows


def _content(uri: str) -> bytes:
    if not is_remote(uri):
        return Path(uri).read_bytes()
    folder, _, name = uri.rpartition("/")
    with bucket_errors(uri):
        return open_store(folder).get(name).bytes().to_bytes()
