"""A small band that keeps time, and backs a tune from its chords."""

import math
import re
from itertools import pairwise
from random import Random

import numpy as np

from ...features.hearing.vocabulary import SILENT, chord_tones
from ...leadsheet import METRES
from .grooves import BASS_LINES, CYMBALS, DRUMS, KICKS, SNARES
from .song import UNKNOWN, Part, PlayedNote, Song, WrittenBeat

KITS = (0, 0, 8, 16, 24, 25, 32, 40)
# Left out: effects, and programs that sound another pitch than the one written.
MELODIC = [p for p in (*range(96), *range(104, 112), 114) if p not in (14, 31, 47, 55, 86)]
SUSTAINED = (21, 22, 40, 40, 40, 41, 42, 48, 52, 53, 56, 57, 60, 64, 65, 66, 68, 69, 70, 71, 73)
LEADS = [p for p in MELODIC if not 32 <= p < 40] + [0, 0, *SUSTAINED] * 2
CHORD_PROGRAMS = LEADS[::2] + [0, 0, 0, 1, 4, 16, 19, 24, 25, 27, 29, 30, 48, 49, 89] * 6
BASSES = [*range(32, 40)] * 3 + [0, 19, 42, 43, 45, 48, 58, 70, 87]
SOLOISTS = (0, 0, 0, 0, 0, 1, 4, 6, 8, 10, 11, 19, 21, 24, 25, 46, 48, 48, 49, 52, 61)
_HAND_DRUMS = (41, 45, 48, 49, 56, 57, 60, 62, 63, 64, 75)
_FILLS, _CRASH = (38, 38, 50, 48, 45, 43), 49
_VELOCITIES = {"X": 108, "x": 88, "o": 55}


class Players:
    """Times are in ticks from a bar line at or before the start: a quarter or third of a beat."""

    def __init__(
        self,
        rng: Random,
        duration_s: float,
        metre: str,
        is_compound: bool,
        bpm: float,
        *,
        is_steady: bool = False,
    ) -> None:
        self.rng, self.duration_s, self.metre = rng, duration_s, metre
        self.beat = 3 if is_compound else 4
        self.bar, self.tick_s = self.beat * METRES[metre], 60 / bpm / self.beat
        self.swing = 0 if is_compound else rng.choice((*[0] * 10, 0.3, 0.6, 0.67))
        self.slop_s = rng.choice((0.0, 0.004, 0.01, 0.018))
        gaps_s = 60 / bpm * (np.ones(400) if is_steady else _rubato(rng, 400, METRES[metre]))
        start_s = rng.choice((0, rng.random(), *[-rng.uniform(0, self.bar * self.tick_s)] * 6))
        beats_s = start_s + np.r_[0, gaps_s.cumsum()]
        self.bars = range(0, self.beat * int((beats_s < duration_s).sum()) + 1, self.bar)
        self.beats_s = beats_s[: self.bars[-1] // self.beat + 2 * METRES[metre] + 1].tolist()
        self.chords: list[int] = [SILENT] * len(self.beats_s)  # one a beat
        self.key = UNKNOWN
        self.notes: list[PlayedNote] = []

    def song(self, programs: dict[int, int], has_known_tune: bool = True) -> Song:
        """What has been played so far."""
        notes = sorted(note for note in self.notes if note.start_s < self.duration_s)
        beats = tuple(
            WrittenBeat(time_s, count % METRES[self.metre] + 1, chord)
            for count, (time_s, chord) in enumerate(zip(self.beats_s, self.chords, strict=True))
        )
        return Song(notes, programs, self.duration_s, beats, self.metre, self.key, has_known_tune)

    def tones(self, tick: float) -> list[int]:
        """The pitch classes of the chord, root first; none where there is no chord."""
        chord = self.chords[min(int(tick // self.beat), len(self.chords) - 1)]
        return [] if chord == SILENT else chord_tones(chord)

    def seconds(self, tick: float) -> float:
        beats = (tick + self.swing * (2 - abs(tick % 4 - 2)) / 2) / self.beat
        beat = min(max(0, int(beats)), len(self.beats_s) - 2)
        return self.beats_s[beat] + (beats - beat) * (self.beats_s[beat + 1] - self.beats_s[beat])

    def play(self, part: int, pitch: int, tick: float, ticks: float, velocity: float) -> None:
        start_s = self.seconds(tick) + self.rng.gauss(0, self.slop_s)
        end_s = max(self.seconds(tick + ticks), start_s + 0.05)
        velocity += self.rng.gauss(0, 6) + 4 * (tick % self.beat == 0)
        if end_s > 0.05 and 24 <= pitch <= 108:
            loudness = int(min(127, max(30, velocity)))
            self.notes.append(PlayedNote(start_s, end_s, pitch, loudness, part))

    def rhythm(self, density: float) -> list[tuple[int, int]]:
        """(tick, length) pairs that fill one bar, likelier on the strong ticks."""
        chances = [
            1.0 if t == 0 else density * (1.6 if t % self.beat == 0 else 1 - 0.7 * (t % 2))
            for t in range(self.bar)
        ]
        ticks = [t for t, chance in enumerate(chances) if self.rng.random() < chance]
        return [(a, b - a) for a, b in pairwise([*ticks, self.bar])]

    def changes(self) -> list[tuple[int, int]]:
        """(tick, length) of each chord, struck again in every bar."""
        ticks = [
            tick
            for tick in range(0, self.bars[-1] + self.bar, self.beat)
            if tick % self.bar == 0 or self.tones(tick) != self.tones(tick - 1)
        ]
        return [(a, b - a) for a, b in pairwise([*ticks, self.bars[-1] + self.bar])]

    def accompany(self, part: int, ceiling: float = 108) -> None:
        """The chords in some texture, if possible under the pitch `ceiling`."""
        rng, beat = self.rng, self.beat
        textures = ("held", "held", "struck", "struck", "even", "offbeat", "broken", "broken")
        texture = rng.choice((*textures, "afterbeat", "halves"))
        floor, gate = rng.randint(43, 64), rng.choice((0.4, 0.7, 0.95, 1.0))
        strum, doubled = rng.choice((0, 0, 0.008, 0.02)) / self.tick_s, rng.choice((0, 0, 1, 2))
        if floor + 12 + 6 * doubled > ceiling:
            floor, doubled = max(38, min(floor, int(ceiling) - rng.randint(10, 15))), 0
        fifths, ring = rng.random() < 0.1, rng.choice((1, 2, 4))
        step = rng.choice((1, 1, 3) if beat == 3 else (2, 2, 2, 4, 1 + (self.tick_s < 0.13)))
        pattern = {
            "offbeat": [(t, 2) for t in range(2, self.bar, beat)],
            "afterbeat": [(t, beat) for t in range(beat, self.bar, beat * (self.bar // beat // 2))],
            "broken": [(t, step * ring) for t in range(0, self.bar, step)],
            "halves": [(t, 2 * beat) for t in range(0, self.bar - beat, 2 * beat)],
            "even": [(t, step) for t in range(0, self.bar, step)],
        }.get(texture, self.rhythm(rng.choice((0.3, 0.6, 0.9))))
        events = [(bar + tick, ticks * gate) for bar in self.bars for tick, ticks in pattern]
        order = [rng.randrange(8) if n and rng.random() < 0.4 else n for n in range(16)]
        for tick, ticks in self.changes() if texture == "held" else events:
            if not (tones := self.tones(tick)):
                continue
            voicing = sorted(floor + (tone - floor) % 12 for tone in tones[:: 1 + fifths])
            voicing += [pitch + 12 for pitch in voicing[:doubled]]
            if texture == "broken":
                voicing = [voicing[order[tick % self.bar // step] % len(voicing)]]
            for string, pitch in enumerate(voicing):
                self.play(part, pitch, tick + string * strum, ticks - string * strum, 76)

    def bass(self) -> None:
        rng = self.rng
        floor, gate = rng.randint(27, 40), rng.choice((0.6, 0.8, 0.95, 1.0))
        line = rng.choice(BASS_LINES[self.bar // self.beat, self.beat])
        pattern = [
            (found.start(), len(found[0]), found[0][0]) for found in re.finditer(r"\d-*", line)
        ]
        if rng.random() < 0.2:
            pattern = [(*event, rng.choice("111135")) for event in self.rhythm(rng.random() * 0.8)]
        events = [(bar + tick, ticks, step) for bar in self.bars for tick, ticks, step in pattern]
        if len(pattern) < 2:
            events = [(tick, ticks, "1") for tick, ticks in self.changes()]
        for tick, ticks, step in events:
            if tones := self.tones(tick):
                leading = (self.tones(tick + ticks) or tones)[0] + rng.choice((-2, -1, 2))
                tone = {"3": tones[1], "5": tones[2], "7": leading}.get(step, tones[0])
                pitch = floor + (tone - floor) % 12 + 12 * (step == "8")
                self.play(Part.BASS, pitch, tick, ticks * gate, 95)

    def drums(self) -> None:
        """A groove with small changes, and a fill and a crash every few bars."""
        rng, phrase = self.rng, self.rng.choice((4, 8, 100))
        choices = DRUMS[self.bar // self.beat, self.beat]
        keys = [rng.choice(pool) for pool in (KICKS, SNARES, CYMBALS)]
        lines = [rng.choice(options) for options in choices]
        for key in rng.sample(_HAND_DRUMS, rng.choice((0, 0, 0, 1, 3))):
            keys.append(key)
            lines.append("".join(rng.choices("x.", (1, 6), k=self.bar)))
        kicks = lines[0], rng.choice((lines[0], rng.choice(choices[0])))
        for count, bar in enumerate(self.bars, rng.randrange(8)):
            fill = self.beat * rng.choice((1, 2)) * (count % phrase == phrase - 1)
            for key, line in zip(keys, (kicks[count % 2], *lines[1:]), strict=True):
                for tick, hit in enumerate(line[: self.bar - fill]):
                    if hit != ".":
                        softer = 22 * (key not in KICKS + SNARES)
                        self.play(Part.DRUMS, key, bar + tick, 1, _VELOCITIES[hit] - softer)
            for tick in range(fill):
                if rng.random() < 0.75:
                    key = _FILLS[tick * len(_FILLS) // fill]
                    self.play(Part.DRUMS, key, bar + self.bar - fill + tick, 1, 95)
            if count % phrase == 0:
                self.play(Part.DRUMS, _CRASH, bar, 4, 100)

    def four_parts(self, tune: list[tuple[float, float, int]]) -> None:
        """Alto, tenor and bass, moving with the (tick, length, pitch) of `tune` and under it."""
        rng, gate = self.rng, self.rng.choice((0.85, 0.95, 1.0))
        voices: dict[Part, list[tuple[float, float, int]]] = {}
        for tick, ticks, top in tune:
            if not (tones := self.tones(tick)):
                continue
            below = [pitch for pitch in range(top - 2, 35, -1) if pitch % 12 in tones]
            alto, tenor = (below + [top - 12] * 5)[rng.choice((0, 0, 1)) :: rng.choice((1, 1, 2))][
                :2
            ]
            root = tones[0] if rng.random() < 0.75 else tones[1]
            low = min(tenor, rng.randint(50, 57))
            pitches = alto, tenor, low - (low - root) % 12
            for part, pitch in zip((Part.CHORDS, Part.FILL, Part.BASS), pitches, strict=True):
                voice = voices.setdefault(part, [])
                if voice and tick % self.beat and rng.random() < 0.8:  # held under a passing note
                    voice[-1] = voice[-1][0], tick + ticks - voice[-1][0], voice[-1][2]
                elif ticks >= self.beat and rng.random() < 0.25:
                    passing = pitch + rng.choice((-2, -1, 1, 2, 2, -2))
                    voice += [(tick, ticks / 2, pitch), (tick + ticks / 2, ticks / 2, passing)]
                else:
                    voice.append((tick, ticks, pitch))
        for part, voice in voices.items():
            for start, length, pitch in voice:
                self.play(part, pitch, start, length * gate, 88)


def _rubato(rng: Random, beats: int, bar: int) -> np.ndarray:
    """Each beat's length beside a steady one's: exact, drifting, free, or changing at a bar."""
    count, kind = np.arange(beats), rng.random()
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(beats)
    sway = np.sin(math.tau * (count / rng.uniform(6, 24) + rng.random()))
    if kind < 0.52:
        return np.ones(beats)
    if kind < 0.72:
        return np.exp(0.02 * sway + 0.012 * noise)
    if kind < 0.94:
        ends = (count + bar * rng.randrange(4)) % (bar * rng.choice((2, 4))) == bar - 1
        return np.exp(
            rng.uniform(0.3, 1.4) * (0.18 * sway + 0.04 * noise + 0.3 * rng.random() * ends)
        )
    return np.where(count < bar * rng.randint(2, 7), 1, math.exp(rng.uniform(-0.45, 0.45)))
