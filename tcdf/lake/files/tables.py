"""What Delta and Iceberg tables share."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from tcdf.errors import InputError, TcdfError, TransientError
from tcdf.lake.settings import Source
from tcdf.lake.time.stamps import DAY
from tcdf.redaction import redact

_PASSING = re.compile("NETWORK|SLOW_DOWN|timed out|sending request|Max retries exceeded|[ (]50[0-4][ :]")


@contextmanager
def library_errors(kind: str, uri: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(f'{uri} is a table of {kind}. Run: pip install "tcdf[{kind.lower()}]"') from None
    except TcdfError:
        raise
    except Exception as error:  # Neither library has a common base for its errors.
        passing = _PASSING.search(str(error).replace(uri, ""))
        message = f"{kind} cannot read {uri}: {type(error).__name__}: {redact(str(error)):.300}"
        raise (TransientError if passing else InputError)(message) from None


def time_column(schema: pa.Schema, source: Source) -> pa.Field | None:
    stamps = [column for column in schema if pa.types.is_timestamp(column.type)]
    stamps = [column for column in stamps if not source.time or source.time == (column.name,)]
    return stamps[0] if len(stamps) == 1 else None


def logged_period(ends: Sequence[int], column: pa.Field | None, source: Source) -> tuple[int, int] | None:
    """The time [start, end) of a file whose least and greatest stamps the log records."""
    if len(ends) < 2 or column is None:
        return None
    # Logs may cut stamps to the millisecond, and hold wall-clock times where the column has no zone.
    margin = DAY if source.timezone and not column.type.tz else 0
    return ends[0] - margin, ends[1] + margin + 1000
