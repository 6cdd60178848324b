"""The tune that a latent holds, as one line, and how an instrument plays it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from ...audio.regions import cut_note
from ...leadsheet import Note
from .encoder import Outline
from .palette import INSTRUMENTS

LONGEST_NOTE_S = 30.0  # a drone is struck again rather than synthesised without end
_LEVEL = 0.76  # of the tune's usual note
_LEGATO_S = 0.24  # the longest rest that legato closes
_DETACHED_SHARE, _DETACHED_S = 0.8, 0.15  # of a note's length, and the least that is left of it
_SHIFTS = (0, 12, -12, 24, -24, 36, -36, 48, -48)
# For each register: the semitones that it moves a tune by, and the median pitches that it moves.
_REGISTERS = {"low": (-12, (67, 127)), "middle": (12, (0, 64)), "high": (12, (0, 84))}
_OVER_CHORDS, _OVER_LOW_CHORDS = 65, 55  # a tune that is mostly lower would lie inside its chords
_STRETCH = 2  # semitones outside its range at which an instrument still sounds like itself
_SHIFT_COST = 0.15  # of moving an octave, in mean semitones outside the range
_PLAYABLE = (21, 108)


def read_melody(song: Outline, begun: np.ndarray) -> list[Note]:
    """The tune whose notes begin where `begun`, (beats, 12), says. No two of them overlap.

    A note that is also in the lead sheet takes its exact times, its octave and its pitch curve from
    there. Any other was made by a method that damaged the latent, and lasts for its beat.
    """
    written, edges_s = song.sheet.melody, song.grid.edges_s.clip(min=0).tolist()
    beats = song.grid.beat_at(note.start_s for note in written).tolist()
    cells = [(beat, note.pitch % 12) for beat, note in zip(beats, written, strict=True)]
    usual = median(note.level for note in written) if written else 1.0
    notes = [
        note._replace(level=min(1.0, _LEVEL * max(note.level / max(usual, 0.01), 0.4) ** 0.5))
        for note, cell in zip(written, cells, strict=True)
        if begun[cell]
    ]
    for beat, pitch_class in sorted(set(map(tuple, np.argwhere(begun).tolist())).difference(cells)):
        notes.append(Note(edges_s[beat], edges_s[beat + 1], 60 + pitch_class, _LEVEL))
    return one_line([note for note in notes if note.end_s > note.start_s])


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


def register_shift(notes: Sequence[Note], register: str, is_arranged: bool) -> int:
    """The semitones by which the whole tune moves, for the trait `register` and to clear its chords."""
    middle = median(note.pitch for note in notes)
    shift, (low, high) = _REGISTERS.get(register, (0, (0, 127)))
    shift *= low <= middle <= high
    clear = _OVER_LOW_CHORDS if register == "low" else _OVER_CHORDS
    return max(shift, 12 * math.ceil((clear - middle) / 12)) if is_arranged else shift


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


def one_line(notes: list[Note]) -> list[Note]:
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
