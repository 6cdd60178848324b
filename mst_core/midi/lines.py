"""Picking one line out of notes that sound together. Notes come in the order of time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..leadsheet import CURVE_STEP_S, Note
from .events import MidiVoice

TOGETHER_S = 0.03  # notes that start this close are one chord
_HIGHEST_BASS = 55
_REACH = 24  # how many notes before and after one are its surroundings
# How much each of `_traits` speaks for a note being in the tune, and what a line pays for each
# semitone of a leap past a third and for each second that a note is held under the next.
_WEIGHTS = np.array([1.7, -1.3, -0.6, -0.15, 5.5, -0.25, -1.0, 5.0])
_LEAP, _OVERLAP = 0.4, 3.0


def top_line(notes: Sequence[Note]) -> list[int]:
    """The index of the highest note of each chord."""
    line: list[int] = []
    began_s = -np.inf
    for index, note in enumerate(notes):
        # A quick note that has ended is a grace note, and no part of the chord.
        if note.start_s - began_s > TOGETHER_S or notes[line[-1]].end_s <= note.start_s + 0.002:
            line.append(index)
            began_s = note.start_s
        elif note.pitch > notes[line[-1]].pitch:
            line[-1] = index
    return line


def one_at_a_time(notes: Sequence[Note]) -> tuple[Note, ...]:
    """A line in which each note ends by the time that the next starts."""
    line = list(notes)
    for index, (note, following) in enumerate(pairwise(notes)):
        if note.end_s > following.start_s:
            steps = int(np.ceil((following.start_s - note.start_s) / CURVE_STEP_S))
            line[index] = note._replace(end_s=following.start_s, curve=note.curve[:steps])
    return tuple(line)


def bass_line(notes: Sequence[Note]) -> list[int]:
    """The indices of the low notes that have nothing under them, as they start or just before."""
    if not notes:
        return []
    starts_s, ends_s, pitches = np.array([note[:3] for note in notes]).T
    near = _surroundings(len(notes))
    sounding = (starts_s[near] <= starts_s[:, None] + TOGETHER_S) & (
        ends_s[near] > starts_s[:, None] + 0.1
    )
    recent = (starts_s[near] < starts_s[:, None]) & (starts_s[near] > starts_s[:, None] - 0.45)
    under = pitches[:, None] - pitches[near]
    covered = (sounding & (under > 0)) | (recent & (under > 5))
    return np.flatnonzero((pitches <= _HIGHEST_BASS) & ~covered.any(axis=1)).tolist()


def tune_line(voice: MidiVoice, syllables_s: np.ndarray) -> list[int]:
    """The indices of the tune in a voice that also accompanies it, as a pianist's hands do.

    Each note gains by being on top and loud, and a line pays for its leaps. The line with the
    best total is found by dynamic programming; it rests where no note is worth taking.
    """
    starts_s, pitches = np.array([(note.start_s, note.pitch) for note in voice.notes]).T
    released_s = np.array(voice.released_s)
    gains = _traits(voice) @ _WEIGHTS
    if len(syllables_s) >= 8:
        after = np.searchsorted(syllables_s, starts_s - TOGETHER_S).clip(max=len(syllables_s) - 1)
        gains += np.where(np.abs(syllables_s[after] - starts_s) < TOGETHER_S, 2.0, -1.0)

    candidates = np.flatnonzero(gains > -2)
    starts_s, released_s, pitches, gains = (
        column[candidates] for column in (starts_s, released_s, pitches, gains)
    )
    totals, before = np.zeros(len(gains)), np.full(len(gains), -1)
    best_far, total_far = -1, 0.0  # the best line that ended too long ago for a leap to count
    for index in range(len(gains)):
        first = max(0, index - _REACH)
        if first and totals[first - 1] > total_far:
            best_far, total_far = first - 1, totals[first - 1]
        last = slice(first, index)
        rest_s = starts_s[index] - released_s[last]
        leap = (np.abs(pitches[index] - pitches[last]) - 4).clip(min=0)
        cost = _LEAP * leap / (1 + rest_s.clip(min=0)) + _OVERLAP * (-rest_s - 0.1).clip(0, 1)
        options = np.where(
            starts_s[index] - starts_s[last] > 2 * TOGETHER_S, totals[last] - cost, -np.inf
        )
        options = np.append(options, total_far - 2 * (best_far >= 0))
        pick = int(options.argmax())
        before[index] = first + pick if first + pick < index else best_far
        totals[index] = gains[index] + options[pick]
    line = [int(totals.argmax())] if len(totals) else []
    while line and before[line[-1]] >= 0:
        line.append(int(before[line[-1]]))
    return candidates[line[::-1]].tolist()


def _traits(voice: MidiVoice) -> np.ndarray:
    """(notes, traits): how each note stands among the notes around it."""
    starts_s, _, pitches, levels = np.array([note[:4] for note in voice.notes]).T
    released_s = np.array(voice.released_s)
    near = _surroundings(len(pitches))
    higher = pitches[near] > pitches[:, None]
    together = np.abs(starts_s[near] - starts_s[:, None]) <= TOGETHER_S
    held = (starts_s[near] < starts_s[:, None]) & (released_s[near] > starts_s[:, None] + 0.08)
    under_chord, under_held = (
        (higher & together).any(axis=1),
        (higher & held & ~together).any(axis=1),
    )
    on_top = ~under_chord & ~under_held
    usual = np.quantile(pitches[on_top], 0.65)
    local = np.quantile(pitches[near], 0.85, axis=1)
    loud = np.quantile(levels, 0.8)
    return np.stack(
        [
            np.ones(len(pitches)),
            under_chord,
            under_held,
            (local - pitches - 4).clip(0, 20),
            (levels - loud).clip(-0.3, 0.05),
            (usual - pitches - 7).clip(0, 20),
            (pitches - usual - 10).clip(0, 20),
            (levels - np.where(together, levels[near], 0).max(axis=1)).clip(min=-0.3),
        ],
        axis=1,
    )


def _surroundings(count: int) -> np.ndarray:
    """(notes, neighbours): the indices of the notes around each."""
    return (np.arange(count)[:, None] + np.arange(-_REACH, _REACH + 1)).clip(0, count - 1)
