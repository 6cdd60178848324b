"""What any set of instruments gives the mixer, and how a track's notes are added up."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ...audio.regions import cut_note
from ...leadsheet import Note, Track

_SLACK_S = 4  # past a piece's end, for the notes that ring on
_LONGEST_NOTE_S = 60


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

    def forget(self) -> None:
        """Free whatever it keeps only to be quick, as it rests for now."""


class Instruments(Protocol):
    """The starter's own voices, or a soundfont."""

    def player(self, track: Track, tuning: float, rate: int) -> Performer: ...


class Rendition:
    """One playing of `notes`, which is read in pieces so that no more than a piece is in memory."""

    def __init__(self, player: Performer, notes: Sequence[Note], rate: int) -> None:
        self._player, self._effect, self._sounds = player, player.effect(), player.sounds(notes)
        self._first = round(notes[0].start_s * rate) if notes else math.inf
        self._next: Sound | None = None  # made already, but for a later piece
        self._ringing = np.zeros((player.channels, 0), np.float32)
        self._position, self._slack, self._was_heard = 0, _SLACK_S * rate, False

    def read(self, samples: int) -> Tensor | None:
        """The next (channels, `samples`), or None if they are silent."""
        first, self._position = self._position, self._position + samples
        if self._position <= self._first:
            return None
        filled = self._ringing.shape[1]
        piece = _widened(self._ringing, samples + self._slack)
        while sound := self._next or next(self._sounds, None):
            self._next = sound if sound.start >= self._position else None
            if self._next:
                break
            wave = sound.weights @ sound.rows
            wave[:, wave.shape[1] - len(sound.fade) :] *= sound.fade
            end = max(0, sound.start - first) + wave.shape[1]
            if end > piece.shape[1]:
                piece = _widened(piece, end + self._slack)
            filled = max(filled, end)
            piece[:, end - wave.shape[1] : end] += wave
        self._ringing = piece[:, samples:filled].copy()
        was_heard, self._was_heard = self._was_heard, filled > 0
        if not filled:
            self._player.forget()
        return self._effect(torch.from_numpy(piece[:, :samples])) if filled or was_heard else None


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


def restruck(notes: Iterable[Note]) -> list[Note]:
    """`notes` in order, with a drone struck again rather than synthesised without end."""
    pieces = []
    for note in notes:
        count = math.ceil((note.end_s - note.start_s) / _LONGEST_NOTE_S)
        if count <= 1:
            pieces.append(note)
        else:
            edges_s = np.linspace(note.start_s, note.end_s, count + 1).tolist()
            pieces += [cut_note(note, *span_s) for span_s in pairwise(edges_s)]
    return sorted(pieces)


def _widened(wave: np.ndarray, samples: int) -> np.ndarray:
    """`wave`, with silence after it if it has fewer samples."""
    if wave.shape[1] >= samples:
        return wave
    wider = np.zeros((len(wave), samples), np.float32)
    wider[:, : wave.shape[1]] = wave
    return wider
