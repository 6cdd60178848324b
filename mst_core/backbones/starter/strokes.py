"""From a part's rows of the chart to strokes in time, as the song's form allows them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .book import HOLD, REST
from .encoder import Outline

_REST, _HOLD, _PLAIN = range(3)  # their places among either part's strokes
_HELD_LEVEL = 0.72
_LONGEST_HOLD = 8  # beats, after which a chord in free time is struck again


class Stroke(NamedTuple):
    start_s: float
    end_s: float
    name: str  # one of the book's strokes
    level: float
    beat: int  # whose chord it plays, which is the next one if it anticipates that
    last_beat: int


def read_strokes(
    song: Outline,
    weights: np.ndarray,
    levels: np.ndarray,
    names: Sequence[str],
    times_s: np.ndarray,
    plays: np.ndarray,
    short: str = "",
) -> list[Stroke]:
    """`weights` is (beats, slots, strokes), and `levels` and `times_s` are (beats, slots).

    A stroke that is held into another chord is struck again there, unless it is one of `short`.
    """
    grid, holds = song.grid, song.form.holds
    chosen = weights.argmax(axis=2)
    levels = levels / weights[..., _PLAIN:].sum(axis=2).clip(min=0.25)
    begins = holds & (
        ~np.r_[False, holds[:-1]] | (np.arange(len(grid)) % _LONGEST_HOLD == 0) & grid.is_free
    )
    chosen[holds] = _HOLD
    chosen[begins, 0], levels[begins, 0] = _PLAIN, _HELD_LEVEL
    chosen[~plays] = _REST
    # A part that enters in the middle of a long note strikes it.
    enters = plays & ~np.r_[False, plays[:-1]] & (chosen[:, 0] == _HOLD)
    chosen[enters, 0], levels[enters, 0] = _PLAIN, _HELD_LEVEL

    used = grid.has_slot
    beats, slots = np.nonzero(used)
    chosen, levels = chosen[used], levels[used].clip(0.35, 1)
    edges_s = np.r_[times_s[used], grid.edges_s[-1]].tolist()
    firsts = np.flatnonzero(chosen != _HOLD).tolist()
    strokes = []
    for first, end in zip(firsts, [*firsts[1:], len(chosen)], strict=False):
        name = names[chosen[first]]
        if name in (REST, HOLD):
            continue
        beat, last = int(beats[first]), int(beats[end - 1])
        stroke = Stroke(edges_s[first], edges_s[end], name, float(levels[first]), beat, last)
        strokes += [stroke] if name in short else _by_chord(song, stroke, slots[first] > 0)
    return [stroke for stroke in strokes if stroke.end_s > 0.03]


def _by_chord(song: Outline, stroke: Stroke, is_offbeat: bool) -> list[Stroke]:
    changes = [
        beat
        for beat in range(stroke.beat + 1, stroke.last_beat + 1)
        if song.chords[beat] != song.chords[beat - 1]
    ]
    if changes and changes[0] == stroke.beat + 1:
        is_pushed = is_offbeat or song.grid.number[changes[0]] == 0
        if is_pushed and not song.form.holds[changes[0]]:
            stroke = stroke._replace(beat=changes.pop(0))
    pieces = [stroke]
    for beat in changes:
        time_s = float(song.grid.edges_s[beat])
        pieces[-1:] = (
            pieces[-1]._replace(end_s=time_s, last_beat=beat - 1),
            stroke._replace(start_s=time_s, beat=beat),
        )
    return pieces
