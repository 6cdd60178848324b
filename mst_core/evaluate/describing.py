"""A clip's description in words, as a task."""

from collections.abc import Sequence
from functools import partial

from ..audio.read import read_audio
from ..data.dataset import Triplet
from ..features.describe import describe_music
from .bench import Bench
from .keys import digest
from .work import Record, Task


def description_tasks(bench: Bench, clips: Sequence[Triplet]) -> list[Task]:
    return [
        Task(
            digest("description", bench.code, bench.restyles.content(clip.audio)),
            f"the description of {clip.id}",
            partial(_describe, clip),
            clip.id,
            kind="descriptions",
        )
        for clip in clips
    ]


def descriptions(bench: Bench, clips: Sequence[Triplet]) -> dict[Triplet, str]:
    """The prompt of `mst describe`, from the sound alone, for each clip that can be read."""
    records = zip(clips, bench.work.do(description_tasks(bench, clips)), strict=True)
    return {clip: record["words"] for clip, record in records if "error" not in record}


def _describe(clip: Triplet) -> Record:
    return {"words": describe_music(read_audio(clip.audio)).prompt}
