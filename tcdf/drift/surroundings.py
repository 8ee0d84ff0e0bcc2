"""What the rest of the baseline says of one target's findings."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from tcdf.drift import matching
from tcdf.drift.arrivals import is_scheduled
from tcdf.drift.baseline import Baseline, Watch
from tcdf.drift.coherence import Coherence, Wiggles
from tcdf.drift.examination import Examination
from tcdf.drift.links import Finding
from tcdf.drift.thresholds import BLOCKS, STRONG_PAIR
from tcdf.drift.window import Window

# Series whose quick moves are kept at hand: those of a batch of targets, and their causes.
_REMEMBERED = 256


@dataclass(frozen=True, eq=False)
class Surroundings:
    window: Window
    baseline: Baseline

    @cached_property
    def _wiggles(self) -> Callable[[str], Wiggles]:
        return lru_cache(_REMEMBERED)(partial(Wiggles.of, self.window))

    @cached_property
    def _touching(self) -> dict[str, list[tuple[str, Watch]]]:
        """For each series, the effect and the watch of each link that it is an end of."""
        found = defaultdict(list)
        for effect, target in self.baseline.targets.items():
            for watch in target.links:
                found[effect].append((effect, watch))
                found[watch.cause].append((effect, watch))
        return found

    @cached_property
    def followers(self) -> dict[str, list[tuple[str, Watch]]]:
        """For each series, the effects and links of those that move with it in the same step."""
        found: dict[str, list[tuple[str, Watch]]] = {}
        for effect, watch in self.baseline.watches():
            if watch.role != "level" and watch.lag == 0 and effect in self.window.live:
                found.setdefault(watch.cause, []).append((effect, watch))
        return found

    def standing(self, examination: Examination, finding: Finding) -> float:
        """The share of its score that a finding keeps, beside what the series around it have done."""
        watch = examination.target.watches[finding.cause]
        if finding.measure == "strength":
            return not is_scheduled(examination, watch, finding.onset, self.baseline.max_lag)
        if finding.measure == "correlation":
            return any(
                self._is_cut_off(name, finding.onset) for name in (watch.cause, examination.target.name)
            )
        causes = {watch.cause for watch in examination.target.inputs} | examination.partners.keys()
        further = {
            each.cause
            for name in causes & self.baseline.targets.keys()
            for each in self.baseline.targets[name].inputs
        }
        upstream = sorted((causes | further) & self.window.live - {examination.target.name})
        return matching.standing(examination, finding, upstream)

    def _is_cut_off(self, name: str, onset: int) -> bool:
        """Whether a series has lost half of all that it shared with others. One pair may part by chance."""
        before = after = 0.0
        for effect, watch in self._touching[name]:
            if self.window.live.issuperset((watch.cause, effect)):
                coherence = self.coherence(watch, effect)
                earlier, now = coherence.over([0, onset], [onset, self.window.blocks])["correlation"]
                usual = earlier if onset >= BLOCKS else np.median(watch.history["correlation"])
                before, after = before + usual**2, after + usual * now
        return after < before / 2

    def coherence(self, watch: Watch, effect: str) -> Coherence:
        return Coherence(self.window, self._wiggles(watch.cause), self._wiggles(effect), watch.lag)

    def partners(self, name: str) -> dict[str, tuple[int, float]]:
        """The series that a target may as well follow as lead, if it has a strong one: its lag and slope."""
        pairs = [
            (watch.strength, effect, watch.strength**2 / watch.slope)
            for effect, watch in self.followers.get(name, ())
            if watch.role == "pair"
            and not watch.change
            and watch.strength >= STRONG_PAIR
            and watch.slope * watch.sign > 0
        ]
        return {effect: (0, slope) for _, effect, slope in sorted(pairs)[-1:]}
