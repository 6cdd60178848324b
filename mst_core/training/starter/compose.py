"""Random short pieces: a tune over chords, a bass line and drums, in many textures.

They need not be good, only varied in the ways that recordings are.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from random import Random
from typing import NamedTuple


class Part(IntEnum):
    """Also the MIDI channel. `FILL` is a second accompanying instrument."""

    LEAD = 0
    CHORDS = 1
    BASS = 2
    FILL = 3
    DRUMS = 4


class Note(NamedTuple):
    start_s: float
    end_s: float
    pitch: int
    velocity: int
    part: Part


@dataclass(frozen=True)
class Song:
    notes: list[Note]
    programs: dict[Part, int]  # General MIDI numbers from 0; for drums, the kit
    duration_s: float


KICKS, SNARES, CYMBALS = (36, 35), (38, 40, 39, 37), (42, 44, 46, 51, 54, 69, 70)
_HAND_DRUMS = (41, 45, 48, 49, 56, 57, 60, 62, 63, 64, 75)
_KITS = (0, 0, 8, 16, 24, 25, 32, 40)
_SCALES = (
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 3, 5, 7, 8, 10),
    (0, 2, 3, 5, 7, 8, 11),
    (0, 2, 3, 5, 7, 9, 10),
    (0, 2, 4, 5, 7, 9, 10),
)
# Left out: effects, and programs that sound another pitch than the one written.
_MELODIC = [p for p in (*range(96), *range(104, 112), 114) if p not in (14, 31, 47, 55, 86)]
_LEADS = [p for p in _MELODIC if not 32 <= p < 40] + [0, 40, 48, 52, 53, 56, 65, 73] * 2
_CHORDS = _LEADS + [0, 1, 4, 16, 19, 24, 25, 27, 29, 30, 48, 49, 89] * 5
_BASSES = [*range(32, 40)] * 3 + [0, 19, 42, 43, 45, 48, 58, 70, 87]
_SOLOISTS = (0, 0, 0, 1, 4, 6, 8, 10, 11, 19, 21, 24, 25, 46, 48, 48, 49, 52, 61)
# Which parts play, and how often.
_LINEUPS = {"LCBD": 4, "LCBFD": 4, "LCB": 4, "LCBF": 3, "LC": 2, "L": 1, "CBD": 1, "C": 1, "LBD": 1}


class _Composer:
    """One piece's key, metre and harmony. Times are in ticks, a quarter or third of a beat."""

    def __init__(self, rng: Random, duration_s: float) -> None:
        self.rng = rng
        self.beat = rng.choice((4, 4, 4, 3))
        self.bar = self.beat * rng.choice((4, 4, 4, 3, 2))
        self.tick_s = 60.0 / rng.uniform(58, 175) / self.beat
        self.start_s = -rng.uniform(0, self.bar * self.tick_s) if rng.random() < 0.9 else 0.3
        self.bars = range(0, int((duration_s - self.start_s) / self.tick_s) + 1, self.bar)
        self.swing = rng.choice((0, 0, 0, 0.3, 0.6)) if self.beat == 4 else 0
        self.slop_s = rng.choice((0.0, 0.004, 0.01, 0.018))
        self.drift = rng.choice((0, 0, rng.uniform(-0.012, 0.012)))
        self.tonic, self.scale = rng.randrange(12), rng.choice(_SCALES)
        self.chord_ticks = self.bar * rng.choice((1, 2, 2, 4)) // 2
        self.roots = rng.choices(range(7), (5, 2, 1, 4, 4, 3, 1), k=64)
        self.chord_size = rng.choice((3, 3, 3, 4, 4, 5))
        self.notes: list[Note] = []

    def pitch(self, degree: int) -> int:
        return self.tonic + 12 * (degree // 7) + self.scale[degree % 7]

    def chord(self, tick: int) -> list[int]:
        """Scale degrees, root first."""
        root = self.roots[tick // self.chord_ticks % len(self.roots)]
        return [root + 2 * third for third in range(self.chord_size)]

    def seconds(self, tick: float) -> float:
        late = self.swing * (2 - abs(tick % 4 - 2)) / 2
        straight_s = (tick + late) * self.tick_s
        return self.start_s + straight_s * (1 + self.drift * straight_s)

    def play(self, part: Part, pitch: int, tick: float, ticks: float, velocity: float) -> None:
        start_s = self.seconds(tick) + self.rng.gauss(0, self.slop_s)
        end_s = max(self.seconds(tick + ticks), start_s + 0.05)
        velocity += self.rng.gauss(0, 7) + 6 * (tick % self.beat == 0)
        if end_s > 0.05 and 24 <= pitch < 108:
            loudness = int(min(127, max(30, velocity)))
            self.notes.append(Note(max(start_s, 0.0), end_s, pitch, loudness, part))

    def rhythm(self, density: float) -> list[tuple[int, int]]:
        """(tick, length) pairs that fill one bar, likelier on the strong ticks."""
        chances = [
            1.0 if t == 0 else density * (1.6 if t % self.beat == 0 else 1 - 0.6 * (t % 2))
            for t in range(self.bar)
        ]
        ticks = [t for t, chance in enumerate(chances) if self.rng.random() < chance]
        return [(a, b - a) for a, b in pairwise([*ticks, self.bar])]

    def tune(self, part: Part, centre: int) -> None:
        rng = self.rng
        density, gate = rng.choice((0.2, 0.35, 0.5, 0.8, 1.5)), rng.choice((0.5, 0.85, 1.0, 1.05))
        doubling = rng.choice((0, 0, 0, 0, 0, -7, -2, -5))
        degree = home = (centre - self.tonic) * 7 // 12
        for bar in self.bars:
            for tick, ticks in self.rhythm(density):
                degree += rng.choice((-4, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 4))
                degree += (degree < home - 5) * 3 - (degree > home + 5) * 3
                tones = {tone % 7 for tone in self.chord(bar + tick)}
                degree += tick % self.beat == 0 and degree % 7 not in tones
                if rng.random() < 0.12:
                    continue
                accidental = rng.choice((-1, 1)) if rng.random() < 0.05 else 0
                self.play(part, self.pitch(degree) + accidental, bar + tick, ticks * gate, 95)
                if doubling:
                    self.play(Part.CHORDS, self.pitch(degree + doubling), bar + tick, ticks, 85)

    def accompany(self, part: Part) -> None:
        rng = self.rng
        texture = rng.choice(("held", "held", "struck", "struck", "offbeat", "broken", "broken"))
        floor, gate = rng.randint(43, 68), rng.choice((0.4, 0.7, 0.95, 1.0))
        strum, doubled = rng.choice((0, 0, 0.012, 0.025)) / self.tick_s, rng.choice((0, 0, 1, 3))
        fifths, step, ring = rng.random() < 0.1, rng.choice((1, 2, 2, 4)), rng.choice((1, 2, 4))
        pattern = self.rhythm(rng.choice((0.3, 0.6, 1.0)))
        if texture == "offbeat":
            pattern = [(t, 2) for t in range(2, self.bar, self.beat)]
        elif texture == "broken":
            pattern = [(t, step * ring) for t in range(0, self.bar, step)]
        events = [(bar + tick, ticks * gate) for bar in self.bars for tick, ticks in pattern]
        if texture == "held":
            changes = range(0, self.bars[-1] + self.bar, self.chord_ticks)
            events = [(tick, self.chord_ticks) for tick in changes]
        order = [rng.randrange(8) for _ in range(8)] if rng.random() < 0.5 else list(range(8))
        for count, (tick, ticks) in enumerate(events):
            degrees = self.chord(tick)[0:3:2] if fifths else self.chord(tick)
            voicing = sorted({floor + (self.pitch(degree) - floor) % 12 for degree in degrees})
            voicing += [pitch + 12 for pitch in voicing[:doubled]]
            if texture == "broken":
                voicing = [voicing[order[count % 8] % len(voicing)]]
            for string, pitch in enumerate(voicing):
                self.play(part, pitch, tick + string * strum, ticks - string * strum, 76)

    def bass(self) -> None:
        rng = self.rng
        floor, gate = rng.randint(27, 42), rng.choice((0.5, 0.8, 0.95, 1.0))
        pattern, wander = self.rhythm(rng.choice((0.05, 0.3, 0.65, 1.0))), rng.random() * 0.8
        for bar in self.bars:
            for tick, ticks in pattern:
                degree = self.chord(bar + tick)[0]
                degree += rng.choice((-1, 1, 2, 4, 4)) if tick and rng.random() < wander else 0
                pitch = floor + (self.pitch(degree) - floor) % 12 + 12 * (rng.random() < 0.08)
                self.play(Part.BASS, pitch, bar + tick, ticks * gate, 95)

    def drums(self) -> None:
        rng = self.rng
        lines = [
            (rng.choice(KICKS), [tick for tick, _ in self.rhythm(rng.uniform(0.1, 0.7))], 105),
            (rng.choice(SNARES), list(range(self.beat, self.bar, 2 * self.beat)), 100),
            (rng.choice(CYMBALS), list(range(0, self.bar, rng.choice((1, 2, 2, 4)))), 80),
        ]
        lines += [
            (key, rng.sample(range(self.bar), 2), 80)
            for key in rng.sample(_HAND_DRUMS, rng.choice((0, 0, 1, 3)))
        ]
        for key, ticks, velocity in lines:
            if rng.random() < 0.9:
                for tick in (bar + tick for bar in self.bars for tick in ticks):
                    self.play(Part.DRUMS, key, tick, 1, velocity)


def compose(rng: Random, duration_s: float) -> Song:
    """A new piece that fills `duration_s`, usually starting in mid-bar as an excerpt does."""
    composer = _Composer(rng, duration_s)
    lineup = rng.choices(list(_LINEUPS), list(_LINEUPS.values()))[0]
    if "L" in lineup:
        composer.tune(Part.LEAD, rng.choice((55, 60, 64, 67, 70, 74, 79, 86)))
    if "C" in lineup:
        composer.accompany(Part.CHORDS)
    if "B" in lineup:
        composer.bass()
    if "F" in lineup and rng.random() < 0.4:
        composer.tune(Part.FILL, rng.randint(50, 72))
    elif "F" in lineup:
        composer.accompany(Part.FILL)
    if "D" in lineup:
        composer.drums()
    pools = (_LEADS, _CHORDS, _BASSES, _CHORDS, _KITS)
    programs = {part: rng.choice(pool) for part, pool in zip(Part, pools, strict=True)}
    if "D" not in lineup and rng.random() < 0.4:
        programs |= dict.fromkeys(list(Part)[:4], rng.choice(_SOLOISTS))
    notes = sorted(note for note in composer.notes if note.start_s < duration_s)
    return Song(notes, programs, duration_s)
