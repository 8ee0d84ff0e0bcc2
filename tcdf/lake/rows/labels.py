"""Label columns as numbers: codes that tell series apart, and hashes that tell members apart."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tcdf.errors import InputError
from tcdf.lake.cells.kernels import GOLDEN, Groups, Hashes
from tcdf.lake.files.columns import entries

Label = tuple[str, ...]


def grouped(table: pa.Table, columns: Sequence[str]) -> tuple[Groups, list[Label]]:
    """Number the rows by their labels. A missing label is empty."""
    groups = np.zeros(len(table), np.int32)
    labels: list[Label] = [()]
    for name in columns:
        codes, words = encoded(table[name], name)
        count = len(labels) * len(words)
        codes = codes if len(labels) == 1 else groups.astype(np.int64) * len(words) + codes
        used: Sequence[int] = range(count)
        if count > len(table) // 16:
            codes, used = pd.factorize(codes)
        earlier, own = np.divmod(np.asarray(used), len(words))
        spelled = [normalize("NFC", word or "") for word in words.take(own).to_pylist()]
        labels = [(*labels[before], word) for before, word in zip(earlier.tolist(), spelled, strict=True)]
        groups = codes.astype(np.int32, copy=False)
    return groups, labels


def encoded(column: pa.ChunkedArray, name: str) -> tuple[NDArray[np.integer], pa.Array]:
    """Each row's place among a column's words."""
    try:
        coded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode()
        coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
        words = coded.dictionary.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise InputError(f"Column {name!r} holds {column.type}, which cannot name a series.") from None
    if not coded.null_count:
        return coded.indices.to_numpy(), words
    codes = coded.indices.cast(pa.int32()).fill_null(len(words))
    return codes.to_numpy(), pa.concat_arrays([words, pa.array([""])])


def hashed(column: pa.ChunkedArray, name: str) -> Hashes:
    """A hash of each row's label. Several columns' hashes add up, and a missing label adds nothing."""
    if pa.types.is_map(column.type):
        offsets, keys, values = entries(column.combine_chunks())
        pairs = _mixed(hashed(pa.chunked_array([keys]), name) * hashed(pa.chunked_array([values]), name))
        return np.diff(np.append(np.uint64(0), pairs.cumsum())[offsets.to_numpy()])
    codes, words = encoded(column, name)
    texts = words.fill_null("").to_numpy(zero_copy_only=False)
    salt = pd.util.hash_array(np.array([name.casefold()], object))
    return (_mixed(pd.util.hash_array(texts, categorize=False) ^ salt) * (texts != "")).take(codes)


def _mixed(hashes: Hashes) -> Hashes:
    return (hashes ^ (hashes >> np.uint64(32))) * GOLDEN


def hashed_together(table: pa.Table, columns: Sequence[str]) -> Hashes:
    hashes = np.zeros(len(table), np.uint64)
    for name in columns:
        hashes += hashed(table[name], name)
    return hashes


def by_member(groups: Groups, members: Hashes) -> tuple[Groups, list[int], list[int]]:
    """Number the rows by group and member. Also gives each number's group and member."""
    codes, distinct = pd.factorize(members + groups.astype(np.uint64))
    own = np.empty(len(distinct), np.int32)
    own[codes] = groups
    return codes.astype(np.int32), own.tolist(), (distinct - own.astype(np.uint64)).tolist()
