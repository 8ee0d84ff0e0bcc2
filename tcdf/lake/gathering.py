"""Visit a source's files: each at most once a purpose, in parallel, and not at all where the memo knows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from tcdf.errors import InputError
from tcdf.lake.cells.pieces import Cells
from tcdf.lake.cells.slots import Accumulator
from tcdf.lake.files.filters import partition_passes
from tcdf.lake.files.listing import list_parts
from tcdf.lake.files.parts import Part
from tcdf.lake.files.periods import check_period
from tcdf.lake.jobs import ReadJob, Spread, on_threads
from tcdf.lake.memo import Memo
from tcdf.lake.notes import no_rows
from tcdf.lake.rows.copies import overlapping, suspect_pairs, take_back
from tcdf.lake.rows.layout import File, Layout
from tcdf.lake.rows.members import SAMPLE_ROWS, LabelSample, sample_labels, with_roles
from tcdf.lake.rows.planning import lay_out
from tcdf.lake.rows.reduction import Reduced, reduce_chunk
from tcdf.lake.rows.sampling import Sample, sample_chunk
from tcdf.lake.rows.sketch import Sketch
from tcdf.lake.rows.survey import Chunk, Survey, survey
from tcdf.lake.settings import Source
from tcdf.lake.time.grid import Grid
from tcdf.lake.time.stamps import Range, Times

# Where each file holds one scrape, this many show which labels come again.
_MOST_SAMPLED_FILES = 32


@dataclass
class Gatherer:
    within: Range
    memo: Memo | None = None
    spread: Spread = on_threads
    opened: dict[str, int] = field(default_factory=dict)
    """The size of each file that had to be opened."""

    def _results(self, jobs: Sequence[ReadJob], spread: Spread = on_threads) -> Iterator[tuple[int, Any]]:
        keys = [
            self.memo.key([(part.uri, part.version) for part in job.parts], job.facts) if self.memo else ""
            for job in jobs
        ]
        left = []
        for place, job in enumerate(jobs):
            if self.memo and self.memo.has(keys[place], job.since):
                yield place, self.memo.get(keys[place])
            else:
                left.append(place)
                self.opened |= {part.uri: part.size for part in job.parts}
        for number, result in spread([jobs[place] for place in left]):
            if self.memo:
                self.memo.put(keys[left[number]], jobs[left[number]].since, result)
            yield left[number], result

    def _in_order(self, jobs: Sequence[ReadJob]) -> list[Any]:
        results = dict(self._results(jobs))
        return [results[place] for place in range(len(jobs))]

    def parts(self, source: Source) -> tuple[list[Part], list[str]]:
        """A source's data files, and notes on those that were passed over."""
        parts, notes = list_parts(source, self._in_order)
        return [part for part in parts if partition_passes(part, source)], notes

    def surveys(self, parts: Sequence[Part], source: Source) -> list[Survey]:
        settings = repr(source), sorted(source.model_fields_set)
        return self._in_order([ReadJob(partial(survey, part, source), [part], settings) for part in parts])

    def layout(self, parts: Sequence[Part], source: Source) -> Layout:
        """The files that hold rows of the range, and their columns.

        A file is passed over only on evidence: its footer, its table's log, or a declared partition.
        """
        if len(parts) == 1 and parts[0].load:
            parts = [replace(parts[0], load=cache(parts[0].load))]
        near = [part for part in parts if not part.period or self.within.overlaps(*part.period)]
        surveys, within = self.surveys(near, source), self.within
        if within != Range() and any(found.counting for found in surveys):
            raise InputError(f"{source.uri or 'The table'} has no dates to take a window of. Set `time`.")
        for part, found in zip(near, surveys, strict=True):
            check_period(part, found.span, source)
        inside = [(part, found) for part, found in zip(near, surveys, strict=True) if found.chunks_in(within)]
        if not inside:
            known = [found.span for found in surveys if found.span]
            raise InputError(no_rows(source, within, known or [part.period for part in parts if part.period]))
        return lay_out(inside, source)

    def with_roles(self, layout: Layout) -> Layout:
        """Find the members and states among a layout's spare columns."""
        if not layout.spare:
            return layout.with_roles([], {})
        samples: list[LabelSample] = []
        for file in layout.files[:_MOST_SAMPLED_FILES]:
            columns = list(filter(file.has, layout.spare))
            job = ReadJob(
                partial(sample_labels, file, columns), [file.part], (file.source, file.bucket, columns)
            )
            samples += self._in_order([job])
            # Three files, since one of a single scrape may fill the sample.
            if len(samples) >= 3 and sum(len(each.times) for each in samples) >= SAMPLE_ROWS:
                break
        return with_roles(layout, samples)

    def _chunks(self, layout: Layout) -> list[tuple[int, Chunk]]:
        files = enumerate(layout.files)
        chunks = [(number, chunk) for number, file in files for chunk in file.survey.chunks_in(self.within)]
        return sorted(chunks, key=lambda each: -each[1].last)

    def _job(self, work: Callable[..., Any], file: File, chunk: Chunk, *arguments: object) -> ReadJob:
        end = min(self.within.end, chunk.last + 1)
        facts = (work.__name__, file.source, file.reading, chunk, end, arguments)
        since, size = max(self.within.start, chunk.first), file.part.size // len(file.survey.chunks)
        return ReadJob(partial(work, file, chunk, self.within, *arguments), [file.part], facts, since, size)

    def stamps(self, layout: Layout) -> list[Times]:
        sample = Sample({})
        for number, chunk in self._chunks(layout):
            if chunk.last < sample.start or sample.settles(layout.source):
                break
            [(_, found)] = self._results([self._job(sample_chunk, layout.files[number], chunk)])
            sample = sample.join(found, self.within.start)
        if not sample.stamps:
            raise InputError(no_rows(layout.source, self.within))
        return sample.latest()

    def pieces(self, layout: Layout, grid: Grid) -> Reduced:
        files, chunks = layout.files, self._chunks(layout)
        shared = set(overlapping(files))
        # A copy of any file may come tomorrow, so what is memorised always has its sketch.
        jobs = [
            self._job(reduce_chunk, files[number], chunk, grid, bool(self.memo) or number in shared)
            for number, chunk in chunks
        ]
        accumulator = Accumulator(grid, layout.source)
        seen: dict[int, list[Sketch]] = defaultdict(list)
        tally: Counter[str] = Counter()
        excluded: set[str] = set()
        filled: set[str] = set()
        for place, reduced in self._results(jobs, self.spread):
            number, chunk = chunks[place]
            if self._cuts_a_cell(reduced, chunk, grid):
                reduced = jobs[place].run()
            accumulator.add(reduced.pieces)
            tally.update(reduced.tally)
            excluded.update(reduced.excluded)
            filled.update(reduced.filled)
            seen[number] += reduced.sketches if number in shared else ()
        sketches = {number: Sketch.join(many) for number, many in seen.items() if many}
        for _, reduced in self._results(self._copy_jobs(files, suspect_pairs(files, sketches), grid)):
            accumulator.add(reduced.pieces)
            tally.update(reduced.tally)
        return Reduced(accumulator.pieces, tally, excluded=sorted(excluded), filled=sorted(filled))

    def _cuts_a_cell(self, reduced: Reduced, chunk: Chunk, grid: Grid) -> bool:
        """A rounded step reaches back before its tick, so an earlier night's cell may start too early."""
        merged = not grid.native or any(isinstance(piece, Cells) for piece in reduced.pieces)
        return bool(self.memo) and grid.nearest and merged and chunk.first < self.within.start

    def _copy_jobs(
        self, files: Sequence[File], pairs: Sequence[tuple[int, int]], grid: Grid
    ) -> list[ReadJob]:
        earlier = defaultdict(list)
        for newer, older in pairs:
            earlier[newer].append(files[older])
        jobs = []
        for number, others in earlier.items():
            every = [files[number], *others]
            firsts, lasts = zip(*(file.survey.span for file in every), strict=True)
            stretch = max(self.within.start, min(firsts)), min(self.within.end, max(lasts) + 1)
            facts = (files[number].source, [file.reading for file in every], grid, stretch)
            run = partial(take_back, files[number], others, self.within, grid)
            jobs.append(ReadJob(run, [file.part for file in every], facts, size=files[number].part.size))
        return jobs
