"""The book of patterns: how each idiom's players play a bar, relative to its chord.

The patterns are the TOML files in `patterns/`, whose notation docs/starter.md gives. All of them
are model-written.
"""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import MSTError

BOOK = Path(__file__).with_name("patterns")
SLOTS = 6  # sixteenths in a compound beat; a simple beat uses the first four
REST, HOLD = ".", "-"
# What can be struck. In a pattern, a capital is accented. "c" is a power chord that is muted.
CHORD_STROKES = (REST, HOLD, "x", "s", "d", "u", "p", "c", "b", "o", "i", "1", "2", "3", "4", "5")
BASS_STROKES = (REST, HOLD, "r", "t", "f", "s", "v", "o", "a", "w")
DRUM_KEYS = {
    "kick": 36, "rim": 37, "snare": 38, "clap": 39, "low_tom": 41, "hat": 42, "pedal_hat": 44,
    "tom": 45, "open_hat": 46, "crash": 49, "high_tom": 50, "ride": 51, "tambourine": 54,
    "cowbell": 56, "high_conga": 63, "low_conga": 64, "shaker": 70, "clave": 75,
}  # fmt: skip
VOICINGS = ("close", "open", "parts", "sevenths", "rootless", "guitar", "spread", "fifths")
_FLAGS = (
    "swing",  # it swings even where the source does not
    "varies",  # every two bars are chosen afresh
    "ring",  # notes ring on until the chord changes
    "ties",  # a note that the next chord shares is not struck again
    "crash",  # a cymbal marks each new section
    "inner_voices",  # the source's are played beside the pattern
    "own_bass",  # the source's bass line is played in its own rhythm
)
_HIT_LEVELS = {"X": 0.92, "x": 0.72, "o": 0.48}
_ACCENT, _PLAIN, _MUTED = 0.8, 0.68, 0.52
_BACKBEATS = ("snare", "rim", "clap")

Line = tuple[tuple[str, ...], ...]  # bars of beats, each of four or six slots


class Metre(NamedTuple):
    beats: int
    is_compound: bool


COMMON_TIME = Metre(4, False)


class Pattern(NamedTuple):
    """One or more bars of one part. A drummer has a line for each drum, and the others one."""

    lines: Mapping[str, Line]
    metre: Metre
    energy: int  # 1 for a quiet section to 3 for the fullest, or 0 for any


class Idiom(NamedTuple):
    patterns: Mapping[str, tuple[Pattern, ...]]  # for chords, bass and drums
    fills: tuple[Pattern, ...]  # each takes the place of a section's last beats
    voicing: str
    flags: frozenset[str]  # those of `_FLAGS` that it sets


@cache
def read_book(folder: Path = BOOK) -> dict[str, Idiom]:
    """Every idiom by its name."""
    pages: dict[str, Any] = {}
    for path in sorted(folder.glob("*.toml")):
        try:
            pages |= tomllib.loads(path.read_text("utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise MSTError(f"{path.name} cannot be read: {error}.") from None
    return {name: _idiom(name, pages) for name in pages}


def stroke_level(stroke: str) -> float:
    """How hard a stroke of the chords or the bass is played."""
    return _MUTED if stroke == "p" else _ACCENT if stroke.isupper() else _PLAIN


def hit_level(stroke: str) -> float:
    return _HIT_LEVELS.get(stroke, 0.0)


def stroke_name(stroke: str) -> str:
    """Its place among `CHORD_STROKES` or `BASS_STROKES`, whatever its accent."""
    return "c" if stroke == "p" else stroke.lower()


def beat_of(pattern: Pattern, line: str, metre: Metre, bar: int, beat: int) -> str:
    """The slots that `pattern` plays on a beat of a bar in any metre, both counted from 0.

    Two bars of two beats share one bar of four. A bar of three leaves out the third beat, or the
    fourth where the backbeat is on the third.
    """
    bars = pattern.lines[line]
    if pattern.metre.beats == 4 and metre.beats <= 2:
        bar, beat = bar // 2, 2 * (bar % 2) + beat
    elif pattern.metre.beats == 4 and (metre.beats, beat) == (3, 2):
        beat = 2 if _is_half_time(pattern) else 3
    own = bars[bar % len(bars)]
    return in_metre(own[beat % len(own)], metre.is_compound, is_drum=bool(line))


def in_metre(slots: str, is_compound: bool, is_drum: bool) -> str:
    """A simple beat's slots as a compound beat's, if need be. Running eighths go on running."""
    if not is_compound or len(slots) == SLOTS:
        return slots
    first, second, third, fourth = list(slots)
    silent = (REST, HOLD)
    if third in silent and fourth not in silent:
        third = fourth
    elif second in silent and first not in silent and third not in silent:
        is_figure = first.isdigit() and third.isdigit()
        second = str((int(first) + int(third)) // 2) if is_figure else third.lower()
        second = str(int(third) % 4 + 1) if is_figure and second in (first, third) else second
    return "".join(_stretched(stroke, 2, is_drum) for stroke in (first, second, third))


def _is_half_time(pattern: Pattern) -> bool:
    bars = [pattern.lines[name][0] for name in _BACKBEATS if name in pattern.lines]
    return any(bar[2][0] == "X" and bar[3][0] == REST for bar in bars)


def _idiom(name: str, pages: Mapping[str, Any]) -> Idiom:
    page = pages[name]

    def owner(part: str) -> Mapping[str, Any]:
        """A part that names another idiom is played as there."""
        return pages[page[part]] if isinstance(page.get(part), str) else page

    try:
        patterns = {
            "chords": tuple(_pitched(text, CHORD_STROKES) for text in owner("chords")["chords"]),
            "bass": tuple(_pitched(text, BASS_STROKES) for text in owner("bass")["bass"]),
            "drums": tuple(map(_drummed, owner("drums").get("drums", ()))),
        }
        fills = tuple(map(_drummed, owner("drums").get("fills", ())))
        voicing = VOICINGS[VOICINGS.index(page.get("voicing", "close"))]
        for part, own in patterns.items():
            if own and all(pattern.metre != COMMON_TIME for pattern in own):
                raise ValueError(f"{part} needs a pattern in 4/4")
    except (KeyError, ValueError, TypeError) as error:
        raise MSTError(f"The idiom {name} cannot be read ({error}); mend its patterns.") from None
    set_by = dict.fromkeys(_FLAGS, page) | {"crash": owner("drums")}
    flags = frozenset(flag for flag, own in set_by.items() if own.get(flag))
    return Idiom(patterns, fills, voicing, flags)


def _pitched(text: str, strokes: tuple[str, ...]) -> Pattern:
    energy, _, bars = text.rpartition(":")
    if unknown := {stroke_name(s) for s in bars if s not in " |"}.difference(strokes):
        raise ValueError(f"{min(unknown)!r} in {text!r}")
    return _pattern({"": _line(bars, is_drum=False)}, int(energy or 0))


def _drummed(table: Mapping[str, Any]) -> Pattern:
    texts = {name: text for name, text in table.items() if name != "energy"}
    for name, text in texts.items():
        if name not in DRUM_KEYS or set(text).difference(_HIT_LEVELS, " |."):
            raise ValueError(f"{name} = {text!r}")
    lines = {name: _line(text, is_drum=True) for name, text in texts.items()}
    return _pattern(lines, table.get("energy", 0))


def _pattern(lines: Mapping[str, Line], energy: int) -> Pattern:
    bars = [bar for line in lines.values() for bar in line]
    metres = {Metre(len(bar), len(beat) == SLOTS) for bar in bars for beat in bar}
    if len(metres) != 1:
        raise ValueError(f"bars of different metres in {' '.join(bars[0])!r}")
    return Pattern(lines, metres.pop(), energy)


def _line(text: str, is_drum: bool) -> Line:
    def slots(beat: str) -> str:
        if len(beat) not in (1, 2, 3, 4, SLOTS):
            raise ValueError(f"the beat {beat!r}")
        length = (4 if len(beat) % 3 else SLOTS) // len(beat)
        return "".join(_stretched(stroke, length, is_drum) for stroke in beat)

    return tuple(tuple(map(slots, bar.split())) for bar in text.split("|"))


def _stretched(stroke: str, slots: int, is_drum: bool) -> str:
    return stroke + (REST if is_drum or stroke == REST else HOLD) * (slots - 1)
