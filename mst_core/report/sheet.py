"""A lead sheet in the form that `static/sheet.js` draws."""

import math
from itertools import groupby
from typing import Any

from ..chords import key_signature, parse_chord
from ..leadsheet import CURVE_STEP_S, NO_CHORD, LeadSheet, Note

_SPOKEN = {"tempo_bpm": "tempo", "time_signature": "metre"}
_AFTER_THE_BEAT_S = 0.05  # a chord from a MIDI file may start a little late


def sheet_view(sheet: LeadSheet) -> dict[str, Any] | None:
    """The lead sheet as JSON, with times to the millisecond. None if there is nothing to draw."""
    chords = [
        (round(chord.start_s, 3), round(chord.end_s, 3), chord.symbol, parsed.root)
        for chord in sheet.chords
        if (parsed := parse_chord(chord.symbol))
    ]
    if not (sheet.beats or chords or sheet.melody):
        return None
    return {
        "bars": [round(time_s, 3) for time_s in sheet.downbeats_s],
        "beats": [round(time_s, 3) for time_s in sheet.beats_s],
        "chords": chords,
        "melody": list(map(_note, sheet.melody)),
        "curve_step_s": CURVE_STEP_S,
        "has_flats": bool(sheet.key and key_signature(sheet.key) < 0),
        "summary": summary(sheet),
    }


def summary(sheet: LeadSheet) -> str:
    """Such as "96 bpm, 3/4, F major (doubtful: chords)"."""
    tempo = f"{sheet.tempo_bpm:.0f} bpm" if sheet.tempo_bpm else None
    facts = [tempo, sheet.time_signature, sheet.key]
    doubts = ", ".join(_SPOKEN.get(name, name) for name in sheet.doubtful)
    return (", ".join(filter(None, facts)) + f" (doubtful: {doubts})" * bool(doubts)).strip()


def chart(sheet: LeadSheet) -> str:
    """A few lines of text, which end with the chords in the form that `progression` takes."""
    lines = [summary(sheet), f"{len(sheet.melody)} melody notes, {len(sheet.downbeats_s)} bars"]
    if sheet.downbeats_s:
        lines[-1] += f", the first at {sheet.downbeats_s[0]:.2f} s"
    bars: list[list[str]] = []
    for beat in sheet.beats if sheet.chords else ():
        bars += [[]] * (beat.number == 1)
        if bars:  # a pickup has no place in a progression
            at_s = beat.time_s + _AFTER_THE_BEAT_S
            sounding = (one.symbol for one in sheet.chords if one.start_s <= at_s < one.end_s)
            bars[-1].append(next(sounding, NO_CHORD))
    # The symbols of a bar share it equally, so a chord is repeated only where it lasts longer.
    steps = [math.gcd(*(len(list(run)) for _, run in groupby(bar))) for bar in bars]
    lines.append(" | ".join(" ".join(bar[::step]) for bar, step in zip(bars, steps, strict=True)))
    return "\n".join(filter(None, lines))


def _note(note: Note) -> list[Any]:
    """Start, end, pitch, and the pitch curve in cents if it has one."""
    cents = [round(100 * semitones) for semitones in note.curve]
    return [round(note.start_s, 3), round(note.end_s, 3), note.pitch, *[cents] * bool(cents)]
