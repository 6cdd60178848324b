"""The source's own bass line and inner voices, as far as the control `melody` keeps them."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from ...leadsheet import Note
from .encoder import Outline
from .voicing import within

_SHORTEST_S = 0.08
_ALL_AT = 0.6  # the `melody` from which no note is too faint to keep
_LEVEL = 0.76  # of the usual kept note
_LOWEST = 49  # of an inner voice
_SNAP_S = 0.045


def clearest(song: Outline, notes: Sequence[Note], gains: np.ndarray, melody: float) -> list[Note]:
    """The loudest share of `notes`, at a band's velocities and on its grid.

    `gains`, (beats, 12), is what guidance found of each pitch class in the recording.
    """
    notes = [note for note in notes if note.end_s - note.start_s >= _SHORTEST_S]
    if not notes or melody < 0.01:
        return []
    starts_s, ends_s, pitches, levels = np.array([note[:4] for note in notes]).T
    beats = song.grid.beat_at((2 * starts_s + ends_s) / 3)
    clarity = levels * gains[beats, pitches.astype(int) % 12] ** 0.3 + 1e-6
    is_kept = clarity >= np.quantile(clarity, max(0.0, 1 - melody / _ALL_AT))
    levels = (_LEVEL * clarity / np.median(clarity[is_kept])).clip(0.35, 0.95)
    slots_s = np.unique(song.grid.slot_times_s(song.grid.swing))
    nearest_s = slots_s[np.searchsorted((slots_s[1:] + slots_s[:-1]) / 2, starts_s)]
    starts_s = np.where(abs(nearest_s - starts_s) < _SNAP_S, nearest_s, starts_s)
    columns = (own[is_kept].tolist() for own in (starts_s, ends_s, pitches.astype(int), levels))
    return sorted(map(Note, *columns))


def inner_voices_beside(
    pattern: Sequence[Note], own: Sequence[Note], tops: Sequence[int], melody: float
) -> list[Note]:
    """Those of `own` that add to `pattern`, a few at a time, each moved under its one of `tops`.

    None lies a semitone from another note.
    """
    written = sorted(pattern)
    most, held, kept = 1 + round(3 * melody), list[Note](), []
    for note, top in sorted(zip(own, tops, strict=True), key=lambda p: (p[0].start_s, -p[0].level)):
        middle_s = (note.start_s + note.end_s) / 2
        held = [other for other in held if other.end_s > note.start_s + _SHORTEST_S]
        last = bisect_right(written, middle_s, key=lambda other: other.start_s)
        beside = {
            other.pitch for other in written[max(0, last - 12) : last] if other.end_s > middle_s
        }
        beside |= {other.pitch for other in held}
        if len(held) >= most or any((other - note.pitch) % 12 == 0 for other in beside):
            continue
        pitch = within(note.pitch, max(top - 14, _LOWEST), max(top + 1, _LOWEST + 11))
        free = (p for p in (pitch, pitch - 12) if p >= _LOWEST and not beside & {p - 1, p + 1})
        if clear := next(free, None):
            held.append(note._replace(pitch=clear))
            kept.append(held[-1])
    return kept


def sounding_at(line: Sequence[Note], time_s: float) -> Note | None:
    """The note of a sorted `line` that has most lately begun and still sounds."""
    last = bisect_right(line, time_s, key=lambda note: note.start_s)
    return line[last - 1] if last and line[last - 1].end_s > time_s else None
