"""Series that add nothing: constants, copies, and exact linear combinations of others."""

import numpy as np
from numpy.typing import NDArray

from tcdf.panel import Panel

# The share of a series' variance that others may leave unexplained, and it still counts as exact.
# Rounding to float32 leaves about this much of a series whose level is 500 times its spread.
EXACT = 1e-9


def redundant(panel: Panel) -> dict[str, str]:
    """Series to set aside, with the reason. Of several that determine each other, the last by name goes."""
    seen = ~np.isnan(panel.values)
    spread = np.max(panel.values, 1, where=seen, initial=-np.inf) > np.min(
        panel.values, 1, where=seen, initial=np.inf
    )
    reasons = {
        name: "is constant" if rows.any() else "has no values"
        for name, varies, rows in zip(panel.names, spread, seen, strict=True)
        if not varies
    }
    varying = panel.select(sorted(set(panel.names) - set(reasons)))
    seen = ~np.isnan(varying.values)
    for group in _comparable(seen):
        rows = seen[group].all(0)
        names = [varying.names[member] for member in group]
        for member, parts in _combinations(varying.values[group][:, rows]).items():
            listed = ", ".join(names[part] for part in parts[:5]) + (", …" if len(parts) > 5 else "")
            kind = "a copy" if len(parts) == 1 else "an exact linear combination"
            reasons.setdefault(names[member], f"is {kind} of {listed}")
    return reasons


def _comparable(seen: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """Groups of series with enough rows in common: the largest, then those with equal gaps."""
    fullest = np.argsort(-seen.sum(1), kind="stable")
    common = np.logical_and.accumulate(seen[fullest]).sum(1)
    together = np.sort(fullest[common >= np.arange(len(seen)) + 20])
    alike: dict[bytes, list[int]] = {}
    if len(together) < len(seen):
        for member, rows in enumerate(np.packbits(seen, axis=1)):
            alike.setdefault(rows.tobytes(), []).append(member)
    return [np.array(group) for group in [together.tolist(), *alike.values()] if len(group) > 1]


def _combinations(values: NDArray[np.float64]) -> dict[int, list[int]]:
    """Each series that the series before it determine, with the ones that it is made of."""
    # Changes from row to row, so that a steep shared trend does not pass as an exact relation.
    changes = np.diff(values)
    changes -= changes.mean(1, keepdims=True)
    lengths = np.linalg.norm(changes, axis=1)
    changes /= np.where(lengths > 0, lengths, 1)[:, None]
    gram = changes @ changes.T
    # With fewer rows than series, any series is a combination of the others: only copies are telling.
    room = changes.shape[1] - 15
    kept: list[int] = []
    found = {}
    factor = np.zeros((min(len(gram), max(room, 0)), len(gram)))  # Cholesky rows of the kept series
    for member in np.flatnonzero(lengths > 0):
        known = factor[: len(kept), member]
        left = 1 - known @ known
        copies = np.flatnonzero(gram[member, :member] ** 2 > 1 - EXACT)
        if len(copies):
            found[int(member)] = [int(copies[0])]
        elif left < EXACT:
            shares = np.linalg.solve(factor[: len(kept), kept], known)
            found[int(member)] = [part for part, share in zip(kept, shares, strict=True) if abs(share) > 1e-3]
        elif len(kept) < room:
            remainder = gram[member, member:] - known @ factor[: len(kept), member:]
            factor[len(kept), member:] = remainder / np.sqrt(left)
            kept.append(int(member))
    return found
