"""What any set of instruments gives the mixer, and how a track's notes are added up."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ...leadsheet import Note, Track


class Sound(NamedTuple):
    """One note: `weights @ rows`, whose last samples are multiplied by `fade`."""

    start: int
    rows: np.ndarray  # (rows, samples), which many notes may share
    weights: np.ndarray  # (channels, rows)
    fade: np.ndarray = np.zeros(0, np.float32)


class Performer:
    """Plays one track's instrument."""

    channels = 1
    remark = ""  # for the user, if it is not the instrument that the track names

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        """The sounds of `notes`, both in the order of time. They depend on nothing else."""
        raise NotImplementedError

    def effect(self) -> Callable[[Tensor], Tensor]:
        """What the sum of the sounds goes through, piece after piece, from its start."""
        return lambda piece: piece


class Instruments(Protocol):
    """The starter's own voices, or a soundfont."""

    def player(self, track: Track, tuning: float, rate: int) -> Performer: ...


class Rendition:
    """One playing of `notes`, which is read in pieces so that no more than a piece is in memory."""

    def __init__(self, player: Performer, notes: Sequence[Note], rate: int) -> None:
        self._channels, self._effect = player.channels, player.effect()
        self._sounds, self._ringing = player.sounds(notes), list[Sound]()
        self._first = round(notes[0].start_s * rate) if notes else math.inf
        self._position, self._was_heard = 0, False

    def read(self, samples: int) -> Tensor | None:
        """The next (channels, `samples`), or None if they are silent."""
        first, end = self._position, self._position + samples
        self._position = end
        if end <= self._first:
            return None
        piece, left, is_heard = np.zeros((self._channels, samples), np.float32), [], False
        for sound in self._due(end):
            if sound.start < end:
                is_heard = True
                _add(piece, sound, first)
            if sound.start + sound.rows.shape[1] > end:
                left.append(sound)
        self._ringing, was_heard, self._was_heard = left, self._was_heard, is_heard
        return self._effect(torch.from_numpy(piece)) if is_heard or was_heard else None

    def _due(self, end: int) -> Iterator[Sound]:
        """Every sound that starts before `end` and has not ended, and one more."""
        yield from self._ringing
        if not self._ringing or self._ringing[-1].start < end:
            for sound in self._sounds:
                yield sound
                if sound.start >= end:
                    return


def sustained(notes: Iterable[Note], pedal: Sequence[tuple[float, float]]) -> list[Note]:
    """`notes` in order, each until the pedal lets it go, or its key is struck again."""
    notes, pedal = sorted(notes), sorted(pedal)
    if not pedal:
        return notes
    downs_s, next_s = [down_s for down_s, _ in pedal], dict[int, float]()
    for index, note in reversed(list(enumerate(notes))):
        # A key that comes up as the pedal goes down is not caught by it.
        if pressed := bisect_right(downs_s, note.end_s - 1e-6):
            up_s = min(pedal[pressed - 1][1], next_s.get(note.pitch, math.inf))
            notes[index] = note._replace(end_s=max(note.end_s, up_s))
        next_s[note.pitch] = note.start_s
    return notes


def _add(piece: np.ndarray, sound: Sound, first: int) -> None:
    """Add what lies of `sound` in `piece`, which begins at the sample `first`."""
    start, rows, weights, fade = sound
    begin, end = max(0, first - start), min(rows.shape[1], first + piece.shape[1] - start)
    wave = weights @ rows[:, begin:end]
    fading = rows.shape[1] - len(fade)
    if end > fading:
        wave[:, max(0, fading - begin) :] *= fade[max(0, begin - fading) : end - fading]
    piece[:, start + begin - first : start + end - first] += wave
