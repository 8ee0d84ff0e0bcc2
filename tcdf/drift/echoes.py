"""Tonight's findings that only repeat another, which no one target could tell by itself."""

from tcdf.drift.baseline import Baseline
from tcdf.drift.window import Window


def without_echoes(found: Baseline, before: Baseline, window: Window) -> Baseline:
    """`found` has tonight's changes, which have no incident yet."""
    changes = found.changes()

    def is_echo(cause: str, effect: str) -> bool:
        change, mirror = changes[cause, effect], changes.get((effect, cause))
        if change.kind != "appeared" or change.after.lag:
            return False
        # A change shows within one step from both of its ends.
        if mirror and mirror.kind == "appeared":
            return bool(mirror.incident) or (mirror.score, cause) > (change.score, effect)
        return any(
            name == cause and other.kind != "appeared" and abs(other.onset - change.onset) <= found.period
            for (_, name), other in changes.items()
        )

    return found.with_changes(
        lambda cause, effect, change: None if not change.incident and is_echo(cause, effect) else change
    )
