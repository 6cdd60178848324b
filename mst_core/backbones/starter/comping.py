"""The chords' part: each stroke as pitches that suit the chord, the tune and the instrument."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...leadsheet import Note
from .encoder import Outline
from .palette import AMPLIFIED, FRETTED, INSTRUMENTS, ONE_NOTE, SUSTAINING
from .strokes import Stroke
from .voicing import (
    Voicing,
    above,
    chord_classes,
    fifth_of,
    inner_voices,
    lead_voices,
    third_of,
    within,
)

SHORT_STROKES = "sc"
_STRUM_S = 0.011  # from string to string
_TAKEN_UP = 0.5  # the emphasis at which a note of the source's own joins the voicing
_COLOUR = 0.6  # the emphasis of a seventh or sixth that the idiom adds
_FOLLOWING = 0.5  # so that a note's amplitude is in proportion to its emphasis
_RINGING_BEATS = 4
_NECK = (7, 0, 4, 0)  # for each position: semitones up from the lowest root


class Comping(NamedTuple):
    """How the chords are played on one beat."""

    instrument: str
    voicing: str
    top: int  # the pitch that a voicing should reach up to
    position: int  # the same choice, for what lies low whatever the tune does
    lowest_root: int  # of the bass
    ring: bool
    ties: bool
    is_blue: bool
    has_tune: bool


def comp(
    song: Outline, strokes: Sequence[Stroke], ways: Sequence[Comping], emphasis: np.ndarray
) -> list[Note]:
    """`ways` and `emphasis`, (beats, 12), have a row for each beat."""
    sung = song.grid.held(song.sheet.melody) > 0.3
    ends = _chord_ends(song)
    notes: list[Note] = []
    before: Voicing = ()
    bass, sounding = 0, dict[int, int]()
    for stroke in strokes:
        way, chord = ways[stroke.beat], song.chords[stroke.beat]
        span = slice(stroke.beat, max(stroke.beat, stroke.last_beat) + 1)
        weights = emphasis[span].mean(axis=0).tolist()
        tune = frozenset(np.flatnonzero(sung[span].any(axis=0)).tolist())
        classes = chord_classes(chord, way.voicing, song.scale, tune, way.is_blue)
        classes = _with_inner_voice(classes, chord.pitch_classes, weights)
        reach = INSTRUMENTS[way.instrument][1:3]
        if way.voicing == "parts":
            count = 2 if way.has_tune and "organ" not in way.instrument else 3
            before = inner_voices(classes, count, reach, way.top, before, (bass, chord.bass))
        else:
            before = lead_voices(classes, way.voicing, reach, way.top, before)
        bass = chord.bass
        pitches = _pitches(song, stroke, way, before)
        end_s = _end_s(song, stroke, way, ends[stroke.beat])
        strum_s = _STRUM_S * (way.instrument in FRETTED and stroke.name in "du")
        for order, pitch in enumerate(pitches):
            level = min(1.0, stroke.level * emphasised(weights[pitch % 12] or _COLOUR))
            start_s = stroke.start_s + order * strum_s
            held = notes[sounding[pitch]] if pitch in sounding else None
            if way.ties and way.instrument in SUSTAINING and held and held.end_s > start_s - 0.05:
                notes[sounding[pitch]] = held._replace(end_s=end_s)
            elif end_s > start_s:
                sounding[pitch] = len(notes)
                notes.append(Note(start_s, end_s, within(pitch, *reach), level))
    return notes


def emphasised(weight: float) -> float:
    """A factor on the velocity of a note whose pitch class has this emphasis."""
    return min(max(weight, 0.25), 1.8) ** _FOLLOWING


def pedalling(song: Outline, rings: np.ndarray) -> tuple[tuple[float, float], ...]:
    """The pedal goes down just after each new chord or bar, on the beats where notes ring."""
    grid, spans = song.grid, list[tuple[float, float]]()
    for beat in np.flatnonzero(rings).tolist():
        start_s, end_s = grid.edges_s[beat : beat + 2].tolist()
        is_same = beat and rings[beat - 1] and song.chords[beat] == song.chords[beat - 1]
        if is_same and grid.number[beat]:
            spans[-1] = spans[-1][0], end_s
        else:
            spans.append((start_s + min(0.08, (end_s - start_s) / 2), end_s))
    inside = ((max(0.0, down), min(up, song.sheet.duration_s)) for down, up in spans)
    return tuple((down, up) for down, up in inside if down < up)


def _with_inner_voice(
    classes: tuple[int, ...], written: tuple[int, ...], weights: Sequence[float]
) -> tuple[int, ...]:
    """A note of the source's that guidance has brought out joins them, or replaces an unwanted one."""
    others = (own for own in range(12) if own not in classes and own not in written)
    best = max(others, key=weights.__getitem__)
    weakest = min(reversed(classes), key=weights.__getitem__)
    if weights[best] < _TAKEN_UP:
        return classes
    if beside := [own for own in classes if (own - best) % 12 in (1, 11)]:  # they would clash
        is_suspended = len(beside) == 1 and weights[best] > weights[beside[0]]
        return tuple(best if is_suspended and own in beside else own for own in classes)
    if weights[best] < 0.8 * weights[weakest] or weights[weakest] > _TAKEN_UP:
        return (*classes, best) if len(classes) < 4 else classes
    return tuple(best if own == weakest else own for own in classes)


def _pitches(song: Outline, stroke: Stroke, way: Comping, voicing: Voicing) -> Voicing:
    """In the order in which a strum meets them."""
    chord, name = song.chords[stroke.beat], stroke.name
    low = max(INSTRUMENTS[way.instrument].low, 39 if way.instrument in FRETTED else 43)
    root = above(low + _NECK[way.position] // (1 + way.is_blue), chord.root)
    fifth = above(root, fifth_of(chord))
    if name.isdigit():
        if way.instrument in AMPLIFIED:  # a riff
            voicing = tuple(sorted({root, above(root, third_of(chord)), fifth}))
        elif way.voicing == "spread":
            # A left hand's fifth, octave, tenth and twelfth over its bass.
            octave = above(max(low, way.lowest_root + 12), chord.root)
            upper = sorted({above(octave, third_of(chord)), above(octave, fifth)})
            voicing = upper[-1] - 12, octave, *upper
        octaves, voice = divmod(int(name) - 1, len(voicing))
        return (voicing[voice] + 12 * octaves * (1 + (voicing[-1] - voicing[0] >= 12)),)
    if way.instrument in ONE_NOTE and way.voicing != "parts":
        thirds = [pitch for pitch in voicing if pitch % 12 == third_of(chord)]
        return (voicing[0] if name in "ib" else (thirds or voicing)[-1],)
    if name == "b":
        return root, root + (9 if (root + 9) % 12 in song.scale or way.is_blue else 10)
    if way.instrument in AMPLIFIED or (name in "pc" and way.is_blue):
        if way.position == 0 and not way.is_blue and fifth - 12 >= low:  # inverted
            return (fifth - 12, root, fifth)[: 3 - (name == "c")]
        return (root, fifth) if name == "c" or way.is_blue else (root, fifth, root + 12)
    if name in "oi":
        return (voicing[-1] - 12, voicing[-1]) if name == "o" else voicing[:-1]
    if name == "d" and way.instrument in FRETTED and root < voicing[0]:
        return root, *voicing
    return voicing[:-4:-1] if name == "u" else voicing


def _end_s(song: Outline, stroke: Stroke, way: Comping, chord_end: int) -> float:
    length_s, beat_s = stroke.end_s - stroke.start_s, float(song.grid.lengths_s[stroke.beat])
    if stroke.name in SHORT_STROKES:
        return stroke.start_s + min(0.85 * length_s, 0.2, max(0.32 * beat_s, 0.11))
    if way.ring and way.instrument not in SUSTAINING:
        last = min(chord_end, stroke.beat + _RINGING_BEATS)
        return max(stroke.end_s, float(song.grid.edges_s[last]))
    return stroke.end_s - (0.0 if way.voicing in ("parts", "open") else min(0.02, length_s / 8))


def _chord_ends(song: Outline) -> list[int]:
    """For each beat, the next one that has another chord or on which nothing plays."""
    ends, plays = [len(song.chords)] * len(song.chords), song.form.plays
    for beat in range(len(ends) - 2, -1, -1):
        is_same = song.chords[beat] == song.chords[beat + 1] and plays[beat + 1] == plays[beat]
        ends[beat] = ends[beat + 1] if is_same else beat + 1
    return ends
