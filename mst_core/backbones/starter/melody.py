"""The tune that a latent holds, as one line, and how an instrument plays it.

It is read from the rows of the heard notes. The band network's own lead is not used, because a
band that is undecided between two registers tears a line apart.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor

from ...audio.regions import cut_note
from ...features.rolls import LOW_PITCH, find_notes
from ...features.spectrum import FRAME_RATE_HZ
from ...leadsheet import Note
from .palette import INSTRUMENTS

LONGEST_NOTE_S = 30.0  # a drone is struck again rather than synthesised without end
_FAINTEST = 0.05  # a lower level is what the flow leaves of its noise
_MATCH_S = 3.5 / FRAME_RATE_HZ  # between a note in the latent and the same in the lead sheet
_LEGATO_S = 0.24  # the longest rest that legato closes
_DETACHED_SHARE, _DETACHED_S = 0.8, 0.15  # of a note's length, and the least that is left of it
_SHIFTS = (0, 12, -12, 24, -24, 36, -36, 48, -48)
# For each register: the semitones that it moves a tune by, and the median pitches that it moves.
# The middle register lifts only a tune that would lie inside its chords.
_REGISTERS = {"low": (-12, (60, 127)), "middle": (12, (0, 64)), "high": (12, (0, 84))}
_STRETCH = 2  # semitones outside its range at which an instrument still sounds like itself
_SHIFT_COST = 0.15  # of moving an octave, in mean semitones outside the range
_PLAYABLE = (21, 108)


def read_melody(rolls: Tensor, starts_s: Tensor, written: Sequence[Note]) -> list[Note]:
    """The tune in `rolls`, an unbatched `Sheet.notes`. No two of its notes overlap.

    `starts_s` is when a note at each frame really begins. A note that is also in `written`, the
    lead sheet's melody, takes its exact times, its octave and its pitch curve from there.
    """
    level, onset, role = rolls.detach()
    found = find_notes((role > 0.5) & (level > _FAINTEST), onset > 0.5)
    unused = defaultdict(list)
    for note in written:
        unused[note.pitch % 12].append(note)
    notes = []
    columns = found.start, found.frames, found.row + LOW_PITCH, found.mean(level).clamp(max=1)
    for start, frames, pitch, loudness, start_s in sorted(
        zip(*(column.tolist() for column in (*columns, starts_s[found.start])), strict=True)
    ):
        end_s = (start + frames) / FRAME_RATE_HZ
        if same := _take_nearest(unused[pitch % 12], start / FRAME_RATE_HZ):
            end_s = same.end_s if abs(same.end_s - end_s) < _MATCH_S else end_s
            notes.append(Note(same.start_s, end_s, same.pitch, loudness, same.curve))
        elif frames > 1:
            notes.append(Note(start_s, end_s, pitch, loudness))
    return _one_line([note for note in notes if note.end_s > note.start_s])


def articulated(notes: Sequence[Note], manners: Sequence[str]) -> list[Note]:
    """Each note in its own one of the trait `lead_manner`. No start or pitch changes."""
    next_starts_s = [*(note.start_s for note in notes[1:]), math.inf]
    played = []
    for note, manner, next_s in zip(notes, manners, next_starts_s, strict=False):
        length_s = note.end_s - note.start_s
        if manner == "legato":
            note = note._replace(end_s=min(note.end_s + _LEGATO_S, next_s))
        elif manner == "detached" and length_s > _DETACHED_S:
            note = note._replace(end_s=note.start_s + max(_DETACHED_SHARE * length_s, _DETACHED_S))
        played += _restruck(cut_note(note, note.start_s, note.end_s))
    return played


def register_shift(notes: Sequence[Note], register: str) -> int:
    """The semitones by which the trait `register` asks for the whole tune to move."""
    shift, (low, high) = _REGISTERS.get(register, (0, (0, 127)))
    return shift if low <= np.median([note.pitch for note in notes]) <= high else 0


def octave_shift(notes: Sequence[Note], instruments: Sequence[str], wanted: int) -> int:
    """The whole octaves near `wanted` semitones that best suit each note to its instrument.

    No note is ever moved alone: one that is still out of range is played there all the same.
    """
    shifts = np.array(_SHIFTS)
    pitches = np.array([note.pitch for note in notes]) + shifts[:, None]
    low, high = np.array(
        [(INSTRUMENTS[name].low, INSTRUMENTS[name].high) for name in instruments]
    ).T
    outside = (np.maximum(low - pitches, pitches - high) - _STRETCH).clip(min=0)
    strain = np.average(outside, axis=1, weights=[note.end_s - note.start_s for note in notes])
    is_unplayable = ((pitches < _PLAYABLE[0]) | (pitches > _PLAYABLE[1])).any(axis=1)
    cost = strain + _SHIFT_COST * abs(shifts - wanted) / 12
    return int(shifts[np.where(is_unplayable & (shifts != 0), math.inf, cost).argmin()])


def _take_nearest(notes: list[Note], start_s: float) -> Note | None:
    """Remove and return the one of `notes` that starts nearest to `start_s`, if it is near."""
    after = bisect_left(notes, start_s, key=lambda note: note.start_s)
    near = [n for n in (after - 1, after) if 0 <= n < len(notes)]
    best = min(near, key=lambda n: abs(notes[n].start_s - start_s), default=None)
    if best is None or abs(notes[best].start_s - start_s) > _MATCH_S:
        return None
    return notes.pop(best)


def _one_line(notes: list[Note]) -> list[Note]:
    """Each note ends the one before. Of those that start together, the strongest stays."""
    notes.sort(key=lambda note: (note.start_s, note.level * (note.end_s - note.start_s)))
    return [
        note._replace(end_s=min(note.end_s, after.start_s))
        for note, after in pairwise(notes)
        if after.start_s > note.start_s
    ] + notes[-1:]


def _restruck(note: Note) -> list[Note]:
    pieces = math.ceil((note.end_s - note.start_s) / LONGEST_NOTE_S)
    if pieces == 1:
        return [note]
    edges_s = np.linspace(note.start_s, note.end_s, pieces + 1).tolist()
    return [cut_note(note, *span_s) for span_s in pairwise(edges_s)]
