"""The bass's part: each stroke as a pitch, on a line that leads from one chord to the next."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from ...chords import ParsedChord
from ...leadsheet import Note
from .encoder import Outline
from .kept import sounding_at
from .palette import INSTRUMENTS
from .strokes import Stroke
from .voicing import above, fifth_of, nearest, seventh_of, third_of, within

_SPAN = 21  # semitones that a line moves in
_LEGATO = 0.94


class BassLine(NamedTuple):
    """How the bass is played on one beat."""

    instrument: str
    low: int  # the lowest root
    variation: int
    is_blue: bool


def play_bass(
    song: Outline,
    strokes: Sequence[Stroke],
    ways: Sequence[BassLine],
    emphasis: np.ndarray,
    kept: Sequence[Note],
) -> list[Note]:
    """`ways` and `emphasis`, (beats, 12), have a row for each beat.

    Where one of the `kept` notes of the source sounds, it stands in for the root.
    """
    notes: list[Note] = []
    walked: list[int] = []  # since the bar or the chord began
    last: Stroke | None = None
    for index, stroke in enumerate(strokes):
        way, chord = ways[stroke.beat], song.chords[stroke.beat]
        highest = min(way.low + _SPAN, INSTRUMENTS[way.instrument].high)
        reach = max(way.low - 5, INSTRUMENTS[way.instrument].low), highest
        is_new = last is None or song.chords[last.beat] != chord
        heard = sounding_at(kept, min(stroke.start_s + 0.08, stroke.end_s))
        is_pushed = stroke.start_s < song.grid.edges_s[stroke.beat] - 0.01
        root = above(way.low, heard.pitch if heard and not is_pushed else chord.bass)
        before = notes[-1].pitch if notes else root
        coming = _coming(song, strokes, index)
        if stroke.name == "w":
            if is_new or last is None or song.grid.bar[last.beat] != song.grid.bar[stroke.beat]:
                walked = []
            pitch = _step(
                song,
                stroke,
                way,
                before,
                walked,
                is_new,
                coming,
                reach,
                emphasis[stroke.beat].tolist(),
            )
            walked.append(pitch)
        elif stroke.name == "r" and last and (last.name, last.beat) == ("w", stroke.beat):
            pitch = before  # a skip note
        elif stroke.name in "ro" or is_new:
            pitch = root + 12 * (stroke.name == "o")
        elif stroke.name == "a" and coming:
            pitch = _approach(song, above(way.low, coming.bass), before)
        else:
            pitch = _chord_tone(song, stroke.name, chord, way, last.name if last else "")
        pitch = within(pitch, *reach)
        end_s = stroke.end_s - min(0.03, (1 - _LEGATO) * (stroke.end_s - stroke.start_s))
        notes.append(Note(stroke.start_s, end_s, pitch, stroke.level))
        last = stroke
    return notes


def _coming(song: Outline, strokes: Sequence[Stroke], index: int) -> ParsedChord | None:
    """The chord of the next beat that has a stroke, if it begins a bar or another chord."""
    beat = strokes[index].beat
    after = next((s.beat for s in strokes[index + 1 : index + 5] if s.beat != beat), None)
    if after is None:
        return None
    is_new = song.chords[after] != song.chords[beat] or song.grid.bar[after] != song.grid.bar[beat]
    return song.chords[after] if is_new else None


def _chord_tone(song: Outline, name: str, chord: ParsedChord, way: BassLine, last: str) -> int:
    root = above(way.low, chord.root)
    if name == "s":
        is_major = (third_of(chord) - root) % 12 == 4
        return root + (9 if (root + 9) % 12 in song.scale or (way.is_blue and is_major) else 10)
    if name in "tv":
        return above(root, third_of(chord) if name == "t" else seventh_of(chord, song.scale, True))
    # A fifth that answers the root goes under it if there is room, and one in a run goes over.
    fifth = above(root, fifth_of(chord))
    return fifth - 12 * (last in "ra" and fifth - 12 >= way.low - 2)


def _approach(song: Outline, goal: int, before: int) -> int:
    """The note of the key beside `goal`, on the side from which the line comes."""
    side = 1 if before > goal + 2 else -1
    return next((goal + side * n for n in (1, 2) if (goal + side * n) % 12 in song.scale), goal)


def _step(
    song: Outline,
    stroke: Stroke,
    way: BassLine,
    before: int,
    walked: Sequence[int],
    is_new: bool,
    coming: ParsedChord | None,
    reach: tuple[int, int],
    emphasis: Sequence[float],
) -> int:
    """A walk starts a chord on its root, moves by chord tones and steps, and leads to the next."""
    chord, rng = song.chords[stroke.beat], Random(4 * stroke.beat + int(way.variation))
    middle = way.low + 9
    if not walked:
        classes = [chord.bass, fifth_of(chord), third_of(chord)]
        first = next(own for own in classes if is_new or own != before % 12 or own == classes[-1])
        return within(nearest((2 * before + middle) // 3, first), *reach)
    tones = chord.pitch_classes
    rising = (way.variation % 2 == 0 or walked[0] < middle - 4) and walked[0] < middle + 4

    def cost(pitch: int) -> float:
        own, move = pitch % 12, pitch - before
        total = rng.random() + 0.25 * max(0, abs(move) - 2) + 0.08 * abs(pitch - middle)
        total += 50 * (own == before % 12) + 4 * any(own == earlier % 12 for earlier in walked)
        total -= 1.2 * min(emphasis[own], 1.5)
        is_outside = own not in song.scale and own not in tones
        if coming is None:
            is_step = abs(move) <= 2 and song.grid.number[stroke.beat] % 2
            total += 0.0 if own in tones else 0.9 if is_step else 3.0
            return total + 6 * is_outside + 1.2 * ((move > 0) != rising)
        gap = (own - coming.bass) % 12
        leading = {1: 0.3, 11: 0.0, 2: 0.4, 10: 0.5, 7: 0.6, 0: 50.0}.get(gap, 3.0)
        return total + leading + is_outside * (0.3 if way.is_blue and gap in (1, 11) else 6)

    pitches = np.arange(max(reach[0], before - 9), min(reach[1], before + 9) + 1).tolist()
    return min(pitches or [within(before, *reach)], key=cost)
