"""Writing a job's results as one set of files: all of them, or none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..audio.loudness import limit
from ..audio.stems import remix, remix_stems
from ..audio.video import write_video
from ..audio.write import write_audio, write_stem
from ..corrections import Corrections
from ..errors import bare_name
from ..files import atomic_set, resolved
from ..interrupts import stop_if_interrupted
from ..midi.write import write_midi
from ..types import Audio, Style
from .outputs import stem_of, take_of
from .plan import Job
from .record import record, seal

if TYPE_CHECKING:
    from ..transfer import Restyled


@dataclass(frozen=True)
class Outcome:
    """What came of a job. `results` are its takes, the best first, without any kept `vocals`."""

    fingerprint: str
    source: Audio
    style: Style
    corrections: Corrections
    results: Sequence["Restyled"]
    vocals: Audio | None


def save(job: Job, outcome: Outcome) -> list[str]:
    """Write every file, and remove those that only an earlier run had. Returns notes for the user."""
    outputs = job.outputs
    outputs.require_free()  # again, as the edit may have taken hours
    outputs.tidy()
    earlier = outputs.earlier()
    written: dict[Path, Path] = {}
    with atomic_set(outputs.main, stale=earlier) as stage:

        def scratch(path: Path) -> Path:
            stop_if_interrupted()
            return written.setdefault(path, stage(path))

        ranks = range(1, len(outcome.results) + 1)
        mixes = [_write_take(job, outcome, rank, scratch) for rank in ranks]
        if outputs.report:
            _write_report(job, outcome, mixes, scratch(outputs.report))
        seal(written[outputs.main], [written[path] for path in written if path != outputs.main])
    outputs.tidy()
    if not (gone := [path for path in earlier if not resolved(path).exists()]):
        return []
    more = f" and {len(gone) - 1} more" * (len(gone) > 1)
    return [f"Removed {bare_name(gone[0])}{more}, left by an earlier run."]


def _write_take(job: Job, outcome: Outcome, rank: int, scratch: Callable[[Path], Path]) -> Audio:
    """Write one take's audio, stems and MIDI, and return its mix."""
    outputs, result, marks = job.outputs, outcome.results[rank - 1], job.outputs.unnamed
    told = {
        "takes": 1,
        "seed": result.seed,
        "edited_from": result.source,
        "edited_to": result.style,
    }

    def tag(path: Path) -> str:
        return record(outcome.fingerprint, {**job.options, **told}, marks.get(path, ""))

    mix, stems = limit(result.audio, ceiling=1.0), result.stems
    if outcome.vocals:
        mix, stems = remix_stems(outcome.vocals, result.audio, result.stems)
    path = take_of(outputs.main, rank)
    if outputs.is_video:
        write_video(mix, scratch(path), job.audio, tag(path))
    else:
        write_audio(mix, scratch(path), tag(path))
    if outcome.vocals and rank == 1:
        backing = remix(outcome.vocals, result.audio).backing
        for name, sound in (("vocals", outcome.vocals), ("backing", backing)):
            path = outputs.singer_stem(name)
            write_audio(limit(sound, ceiling=1.0), scratch(path), tag(path))
    if outputs.stems:
        for name, stem in stems.items():
            path = stem_of(outputs.stems, rank, name)
            write_stem(stem, scratch(path), tag(path))
    if outputs.midi and result.arrangement:
        path = take_of(outputs.midi, rank)
        write_midi(result.arrangement, scratch(path), marks.get(path, ""))
    return mix


def _write_report(job: Job, outcome: Outcome, mixes: list[Audio], path: Path) -> None:
    from ..metrics.pair import compare_all
    from ..metrics.takes import Take
    from ..report.page import write_report

    results = outcome.results
    if outcome.vocals or job.settings.has_region or not results[0].take:
        comparisons = compare_all(
            outcome.source, mixes, outcome.style, corrections=outcome.corrections
        )
    else:
        comparisons = [result.take.comparison for result in results if result.take]
    takes = [
        Take(mix, comparison, result.seed, str(result))
        for mix, comparison, result in zip(mixes, comparisons, results, strict=True)
    ]
    write_report(
        path,
        outcome.source,
        takes,
        title=job.audio.name,
        files=[take_of(job.output, rank).name for rank in range(1, len(takes) + 1)],
        region_s=(job.settings.start, job.settings.end) if job.settings.has_region else None,
        corrections=outcome.corrections,
    )
