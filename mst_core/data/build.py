"""Building a dataset of picture, text and music triplets (Harmonic Canvas, appendix A.3)."""

import os
import re
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from tqdm import tqdm

from ..audio.read import read_audio
from ..audio.separate import load_separator, separate_vocals
from ..audio.write import write_audio
from ..errors import MSTError, bare_name
from ..features.language import load_language_model
from ..files import atomic, hash_file, open_input, sweep
from ..interrupts import stop_if_interrupted
from ..types import Audio
from ..weights import find_device
from .dataset import INDEX, SPLITS, Triplet, read_dataset, write_dataset
from .item import WORK_FOLDER, Drop, Item
from .journal import Journal, open_journal
from .labels import Labeller, Labels
from .likeness import shared_pictures, shared_recordings
from .report import DROPPED, Report, write_dropped, write_kept
from .settings import BuildSettings
from .sources import gather
from .split import assign_splits
from .survey import Survey, SurveyedClip, Unusable, blaming, pictures_of, survey

_OURS = re.compile(r"[0-9a-f]{16}(-[-\w]+\.flac|\.png)")
_LEAST_BACKING = 10 ** (-30 / 20)  # of the mix's level; what is left below it is mostly artefacts


@dataclass(frozen=True, eq=False)
class _Song:
    """An item that can be read. `id` is a hash of its audio file."""

    item: Item
    id: str
    survey: Survey
    labels: Labels | None = None

    @property
    def name(self) -> str:
        return self.item.name


def build_dataset(
    sources: str | Path | Sequence[str | Path],
    folder: str | Path,
    settings: BuildSettings | None = None,
) -> Report:
    """Make `folder` the dataset of `sources`, which are folders and tables.

    Running it again carries on after a stop, or brings the dataset up to date with its sources.
    """
    settings, folder = settings or BuildSettings(), Path(folder)
    sources = [sources] if isinstance(sources, str | Path) else sources
    found = gather([Path(source) for source in sources], folder, settings)
    earlier = read_dataset(folder) if (folder / INDEX).exists() else []
    find_device(settings.device)
    if settings.llm_server is not None:
        load_language_model(settings.llm, server=settings.llm_server)  # only checks the settings
    separator = None
    if not settings.keep_vocals:
        separator = load_separator(settings.demucs, otherwise="add --keep-vocals to leave them in")
    (folder / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    with open_journal(folder / WORK_FOLDER / "journal.sqlite") as journal:
        for inner in (folder, folder / "audio", folder / "images"):
            sweep(inner)  # no other build can be writing, as this one holds the journal
        return _Build(folder, settings, journal, separator, earlier).run(found)


class _Build:
    def __init__(
        self,
        folder: Path,
        settings: BuildSettings,
        journal: Journal,
        separator: Any,
        earlier: list[Triplet],
    ) -> None:
        self.folder, self.settings, self.journal = folder, settings, journal
        self.separator, self.earlier = separator, earlier
        self.labeller = Labeller(settings, journal)
        self.read = lru_cache(maxsize=1)(read_audio)  # rows of one file follow each other
        self.dropped: list[Drop] = []
        self.together = DisjointSet()  # songs, pictures and groups that must share a side

    def run(self, found: list[Item | Drop]) -> Report:
        self.dropped = [drop for drop in found if isinstance(drop, Drop)]
        items = sorted((item for item in found if isinstance(item, Item)), key=lambda i: i.audio)
        # A language model that cannot be had is found out now, and not after reading every song.
        if first := next(filter(self.labeller.needs_model, items), None):
            with suppress(Unusable):
                self.labeller.from_caption(first)
        songs = self._each("reading", items, self._survey)
        songs = self._each("labelling", songs, self._label)
        stored = self._each("cutting", self._distinct(songs), self._store)
        self.dropped.sort()
        write_dropped(self.folder, self.dropped)
        if not stored:
            reasons = Counter(drop.reason for drop in self.dropped if drop.reason != "no song")
            name, reason, detail = max(self.dropped, key=lambda drop: reasons[drop.reason])
            raise MSTError(
                f"No item could be used, most often for {reason!r}, as with {bare_name(name)} "
                f"({detail.rstrip('.')}); see {DROPPED} in {bare_name(self.folder)}."
            )
        triplets = self._split([pair for pairs in stored for pair in pairs])
        write_kept(self.folder, triplets)
        write_dataset(self.folder, triplets)
        self._sweep(triplets)
        return Report(self.folder, triplets, self.dropped, self._notes(triplets))

    def _each[T: Item | _Song](
        self, stage: str, things: Sequence[T], step: Callable[[T], Any]
    ) -> list[Any]:
        results = []
        for thing in tqdm(things, stage, unit="song", leave=False, disable=None):
            stop_if_interrupted()
            try:
                results.append(step(thing))
            except Unusable as fault:
                self.dropped.append(Drop(thing.name, *fault.args))
        return results

    def _digest(self, path: Path) -> str:
        with open_input(path) as file:
            status = os.fstat(file.fileno())
        key = [
            "digest",
            os.path.realpath(path),
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
        ]
        return self.journal.recall(key, lambda: hash_file(path)[:16])

    def _audio(self, item: Item) -> Audio:
        with blaming("broken audio"):
            return self.read(item.audio)

    def _survey(self, item: Item) -> _Song:
        with blaming("broken audio"):
            song = self._digest(item.audio)
        with blaming("broken picture"):
            picture = item.image or item.cover
            seen = picture and (item.image is None, self._digest(picture))
        cut = (self.settings.clip_seconds, self.settings.clips_per_song)
        key = ["survey", song, seen, item.start_s, item.end_s, cut]
        return _Song(
            item, song, self.journal.recall(key, lambda: survey(item, self._audio(item), *cut))
        )

    def _label(self, song: _Song) -> _Song:
        return replace(song, labels=self.labeller.from_caption(song.item))

    def _link(self, *things: Hashable) -> None:
        for thing in things:
            self.together.add(thing)
            self.together.merge(things[0], thing)

    def _distinct(self, songs: list[_Song]) -> list[_Song]:
        """One of each recording: the one kept before, or with a caption, or in the larger file."""
        if not songs:
            return []
        copies = DisjointSet(songs)
        firsts: dict[str, _Song] = {}
        for song in songs:
            self._link(song.id, *([("group", song.item.group)] if song.item.group else []))
            for clip in song.survey["clips"]:
                copies.merge(song, firsts.setdefault(_clip_id(song, clip), song))
        ordered = sorted(songs, key=lambda song: (song.id, song.item.start_s))
        prints = [np.frombuffer(b64decode(song.survey["fingerprint"]), "<u4") for song in ordered]
        for one, other, is_whole in shared_recordings(prints):
            self._link(ordered[one].id, ordered[other].id)
            if is_whole:
                copies.merge(ordered[one], ordered[other])
        before = {triplet.song for triplet in self.earlier}

        def rank(song: _Song) -> tuple[Any, ...]:
            item, clip = song.item, song.survey["clips"][0]
            merit = (song.id not in before, song.labels is None, -item.audio.stat().st_size)
            content = (item.start_s, item.caption, item.genre, clip["picture"])  # not row order
            return *merit, len(item.audio.name), item.audio, *content, item.name

        kept = set()
        for same in copies.subsets():
            best = min(same, key=rank)
            kept.add(best)
            detail = f"It is the same recording as {best.name}."
            self.dropped += [Drop(song.name, "duplicate", detail) for song in same - {best}]
        return [song for song in songs if song in kept]

    def _store(self, song: _Song) -> list[tuple[Triplet, SurveyedClip]]:
        clips = [(clip, path) for clip in song.survey["clips"] if (path := self._cut(song, clip))]
        if not clips:
            raise Unusable("only vocals", "Nothing is left of it without them; see --keep-vocals.")
        middle = clips[len(clips) // 2][1]
        labels = song.labels or self.labeller.from_sound(song.item, middle, song.survey["tag"])
        common = {
            "split": SPLITS[0],
            "song": song.id,
            "source": song.item.audio.name,
            **asdict(labels),
        }
        return [
            (Triplet(_clip_id(song, clip), path, self._picture(song, clip), **common), clip)
            for clip, path in clips
        ]

    def _cut(self, song: _Song, clip: SurveyedClip) -> Path | None:
        """The clip's file, whose name says all that went into it. None if it is only a voice."""
        weights = (
            self.settings.demucs
            and self.separator is not None
            and self._digest(self.settings.demucs)
        )
        stem = "" if self.separator is None else f"-backing{'-' + weights[:8] if weights else ''}"
        path = self.folder / "audio" / f"{_clip_id(song, clip)}{stem}.flac"

        def write() -> bool:
            whole = self._audio(song.item)
            mix = whole.waveform[:, clip["start"] : clip["start"] + clip["samples"]]
            wave = mix
            if self.separator is not None:
                device = find_device(self.settings.device)
                stems = separate_vocals(
                    Audio(mix, whole.sample_rate), self.separator, device=device
                )
                wave = stems.backing.waveform
            if wave.std() < _LEAST_BACKING * mix.std():
                return False
            write_audio(Audio(wave / wave.abs().max().clamp(min=1), whole.sample_rate), path)
            return True

        if not self.journal.recall(["cut", path.name], write):
            return None
        return path if path.exists() or write() else None

    def _picture(self, song: _Song, clip: SurveyedClip) -> Path:
        path = self.folder / "images" / f"{clip['picture']}.png"
        middle_s = (clip["start"] + clip["samples"] / 2) / song.survey["rate"]
        if not path.exists() and (picture := pictures_of(song.item)(middle_s)):
            picture.info.clear()  # such as where a photo was taken
            with atomic(path) as scratch:
                picture.save(scratch, "PNG", compress_level=3)
        return path

    def _split(self, stored: list[tuple[Triplet, SurveyedClip]]) -> list[Triplet]:
        triplets = sorted((triplet for triplet, _ in stored), key=lambda triplet: triplet.id)
        thumbnails = {triplet.image.name: b64decode(clip["thumbnail"]) for triplet, clip in stored}
        names = sorted(thumbnails)
        for triplet in triplets:
            self._link(triplet.song, triplet.image.name)
        for one, other in shared_pictures([thumbnails[name] for name in names]):
            self._link(names[one], names[other])
        # A group goes by a picture's name, which stays the same as an album gains songs.
        keys = {self.together[name]: name for name in reversed(names)}
        sides_before = defaultdict(set)
        for old in self.earlier:
            for thing in (old.song, old.image.name):
                if thing in self.together and self.together[thing] in keys:
                    sides_before[keys[self.together[thing]]].add(old.split)
        # When new items join two sides, what has been trained on must not be held out.
        pinned = {key: min(sides, key=SPLITS.index) for key, sides in sides_before.items()}
        groups = [keys[self.together[triplet.song]] for triplet in triplets]
        sides = assign_splits(Counter(groups), pinned)
        return [replace(t, split=sides[group]) for t, group in zip(triplets, groups, strict=True)]

    def _sweep(self, triplets: Iterable[Triplet]) -> None:
        """Remove the files of ours that the dataset no longer lists."""
        listed = {path for triplet in triplets for path in (triplet.audio, triplet.image)}
        for folder in (self.folder / "audio", self.folder / "images"):
            for path in folder.iterdir():
                if _OURS.fullmatch(path.name) and path not in listed:
                    path.unlink()

    def _notes(self, triplets: list[Triplet]) -> list[str]:
        before = {triplet.id: triplet.split for triplet in self.earlier}
        counts = {
            "clip(s) had no caption, and have a model's description.": sum(
                triplet.caption_by.startswith("model") for triplet in triplets
            ),
            "rewrite(s) by the model changed the caption's words, and were made by rule instead.": len(
                self.labeller.refused_rewrites
            ),
            "clip(s) changed sides, as they now share a song or picture with another side.": sum(
                before.get(triplet.id, triplet.split) != triplet.split for triplet in triplets
            ),
            "clip(s) of the last build are no longer in the dataset.": len(
                before.keys() - {triplet.id for triplet in triplets}
            ),
        }
        return [f"{count} {text}" for text, count in counts.items() if count]


def _clip_id(song: _Song, clip: SurveyedClip) -> str:
    return f"{song.id}-{clip['start']}-{clip['samples']}"
