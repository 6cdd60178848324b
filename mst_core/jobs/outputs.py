"""The files that a job writes, and which of the files already there came from an earlier run."""

import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..audio.stems import STEMS
from ..audio.video import VIDEO_FORMATS
from ..files import identity, require_outputs, resolved, sweep
from ..options import MAX_TAKES
from .record import has_place, has_seal, place_mark, recorded_job

_SINGER_STEMS = ("vocals", "backing")


@dataclass(frozen=True)
class Outputs:
    """The user names `main`, `midi`, `report` and the folder `stems`; other names follow from them.

    Ranks count the takes from 1. `kept` holds, by their `identity`, the inputs of every job.
    """

    main: Path
    takes: int = 1
    has_singer: bool = False
    midi: Path | None = None
    stems: Path | None = None
    report: Path | None = None
    kept: Mapping[Hashable, Path] = field(default_factory=dict, repr=False, compare=False)

    @property
    def is_video(self) -> bool:
        return self.main.suffix.lower() in VIDEO_FORMATS

    @property
    def named(self) -> list[Path]:
        return [path for path in (self.main, self.midi, self.report) if path]

    @property
    def unnamed(self) -> dict[Path, str]:
        """Each further file that may be written, with the mark that it will carry."""
        return dict(self._marked(self.takes, self.has_singer))

    def singer_stem(self, name: str) -> Path:
        """out.flac -> out.vocals.flac. Beside a video, it is a FLAC file."""
        return self.main.with_suffix(f".{name}{'.flac' if self.is_video else self.main.suffix}")

    def require_free(self) -> None:
        """Refuse if writing would replace an input, or a file that is neither named nor ours."""
        marks = {resolved(path): mark for path, mark in self.unnamed.items()}
        inputs = (self.kept.get(identity(path)) for path in (*self.named, *marks))
        require_outputs(
            self.named,
            filter(None, inputs),
            unnamed=marks,
            is_ours=lambda path: self._is_ours(path, marks[path]),
        )

    def earlier(self) -> list[Path]:
        """The unnamed files that any run into these places has left, with any number of takes."""
        return [
            path
            for path, mark in self._marked(MAX_TAKES, has_singer=True)
            if os.path.isfile(real := resolved(path))
            and not real.is_symlink()
            and real.stat().st_size
            and identity(real) not in self.kept
            and self._is_ours(real, mark)
        ]

    def tidy(self) -> None:
        """Remove what a killed run left half written, and the folders of takes that have gone."""
        for path in self.named:
            sweep(resolved(path).parent, of=self.main)
        if self.stems:
            for rank in range(1, MAX_TAKES + 1):
                sweep(folder := resolved(stem_of(self.stems, rank, "")).parent, of=self.main)
                if rank > self.takes:
                    with suppress(OSError):  # unless something is in it
                        folder.rmdir()

    def _marked(self, takes: int, has_singer: bool) -> Iterator[tuple[Path, str]]:
        for named in filter(None, (self.main, self.midi)):
            for rank in range(2, takes + 1):
                yield (path := take_of(named, rank)), place_mark(path, named.name)
        for name in _SINGER_STEMS if has_singer else ():
            yield (path := self.singer_stem(name)), place_mark(path, self.main.name)
        if self.stems:
            for rank in range(1, takes + 1):
                for name in (name for name in STEMS if has_singer or name != "vocals"):
                    yield (path := stem_of(self.stems, rank, name)), place_mark(path, "stems")

    def _is_ours(self, path: Path, mark: str) -> bool:
        """A file with no mark is ours only if the record in the main output vouches for it."""
        if has_place(path, mark):
            return True
        if has_seal(main := resolved(self.main)):  # a crash can leave a file with nothing in it
            return path.stat().st_size == 0
        # Release 0.3.0 marked no places, but gave all the files of a run one fingerprint.
        return (job := recorded_job(main)) is not None and job == recorded_job(path)


def take_of(named: Path, rank: int) -> Path:
    """out.flac -> out.take2.flac. The best take has the name itself."""
    return named if rank == 1 else named.with_suffix(f".take{rank}{named.suffix}")


def stem_of(folder: Path, rank: int, name: str) -> Path:
    """stems/bass.wav for the best take, and stems/take2/bass.wav for the next."""
    return (folder if rank == 1 else folder / f"take{rank}") / f"{name}.wav"
