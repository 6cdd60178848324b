"""Which clip is asked for which style. The seed decides, and no result ever does."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..data.dataset import Triplet


class TransferPair(NamedTuple):
    """The music of `source`, to be restyled by the text and picture of `target`."""

    source: Triplet
    target: Triplet
    seed: int

    @property
    def name(self) -> str:
        return f"{self.source.id} to {self.target.id}"

    @property
    def song(self) -> str:
        return song_of(self.source)

    @property
    def caption(self) -> str:
        """The target in plain words. Every result of the pair is scored against these."""
        return caption_of(self.target)


def caption_of(clip: Triplet) -> str:
    return clip.caption.strip() or clip.text


def song_of(clip: Triplet) -> str:
    return clip.song or clip.id


class Split:
    """One side of a dataset, in an order whose every start spans as many songs as it can."""

    def __init__(self, triplets: Iterable[Triplet], name: str, seed: int) -> None:
        self._seed = seed
        turns: Counter[str] = Counter()
        shuffled = sorted((t for t in triplets if t.split == name), key=lambda t: self._draw(t.id))
        turn = {}
        for clip in shuffled:
            turn[clip.id] = turns[song_of(clip)]
            turns[song_of(clip)] += 1
        self.clips = sorted(shuffled, key=lambda clip: turn[clip.id])
        genres = defaultdict(list)
        for clip in self.clips:
            if clip.genre.strip():
                genres[clip.genre].append(clip)
        self.genres: dict[str, list[Triplet]] = dict(genres)

    def pairs(self, targets: int = 1, most: int | None = None) -> list[TransferPair]:
        """Every clip once before any comes again, towards the genre least asked for so far."""
        pairs: list[TransferPair] = []
        asked: Counter[str] = Counter()
        used = {clip.id: {clip.genre} for clip in self.clips}
        for _ in range(min(targets, len(self.genres))):
            for clip in self.clips:
                if len(pairs) == most:
                    return pairs
                if others := [genre for genre in self.genres if genre not in used[clip.id]]:
                    genre = min(others, key=lambda g: (asked[g], self._draw(clip.id, g)))
                    asked[genre] += 1
                    used[clip.id].add(genre)
                    pairs.append(self.pair(clip, genre))
        return pairs

    def pair(self, source: Triplet, genre: str) -> TransferPair:
        """Pair `source` with a clip of `genre`, always the same one, so experiments share restyles."""
        draw, choices = self._draw(source.id, genre, "target"), self.genres[genre]
        return TransferPair(source, choices[draw % len(choices)], draw >> 32)

    def _draw(self, *names: str) -> int:
        return random_bits(self._seed, names)


def random_bits(*parts: object) -> int:
    """64 bits that follow from `parts` alone, on any machine."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:8], "big")
