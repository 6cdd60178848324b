"""Random short pieces: a tune over chords, a bass line and drums, in many textures.

They need not be good, only varied in the ways that recordings are.
"""

from random import Random

from ...features.hearing.vocabulary import QUALITIES
from .players import BASSES, CHORD_PROGRAMS, KITS, LEADS, SOLOISTS, Players
from .song import Part, Song

SCALES = (
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 3, 5, 7, 8, 10),
    (0, 2, 3, 5, 7, 8, 11),
    (0, 2, 3, 5, 7, 9, 10),
    (0, 2, 4, 5, 7, 9, 10),
)
# Which parts play, and how often.
_LINEUPS = {"LCBD": 4, "LCBFD": 4, "LCB": 4, "LCBF": 3, "LC": 2, "L": 1, "CBD": 1, "C": 1, "LBD": 1}
_BLUES = (0, 0, 0, 0, 5, 5, 0, 0, 7, 5, 0, 7)


class Composer(Players):
    """Players who make up their own key, metre, chords and tune."""

    def __init__(
        self,
        rng: Random,
        duration_s: float,
        metre: str = "",
        bpm: float = 0,
        is_steady: bool = False,
    ) -> None:
        has_triplets = not metre and rng.random() < 0.08
        metre = metre or rng.choices(("4/4", "3/4", "6/8", "2/4"), (10, 4, 2, 1))[0]
        is_compound = metre == "6/8" or (has_triplets and metre != "2/4")
        bpm = bpm or (rng.uniform(50, 125) if is_compound else rng.triangular(58, 185, 108))
        super().__init__(rng, duration_s, metre, is_compound, bpm, is_steady=is_steady)
        self.tonic, self.scale = rng.randrange(12), rng.choice(SCALES)
        self.harmonise(rng.choice((3, 3, 3, 4)))

    def harmonise(self, size: int) -> None:
        """Choose chords of `size` notes in the key, which mostly repeat after a few bars."""
        rng, bar = self.rng, self.bar // self.beat
        roots = [0, *rng.choices(range(7), (5, 2, 1, 4, 4, 3, 0.3), k=rng.choice((3, 3, 7, 15)))]
        beats = bar * rng.choice((1, 1, 1, 2)) if bar < 4 or rng.random() < 0.75 else 2
        chords = []
        for root in roots:
            tones = [self.pitch(root + 2 * third) for third in range(4)]
            steps = tuple(tone - tones[0] for tone in tones)
            known = [list(QUALITIES.values()).index(s) for s in (steps[:size], steps[:3], (0, 4, 7))
                     if s in QUALITIES.values()]  # fmt: skip
            chords += [tones[0] % 12 + 12 * known[0]] * beats
        if self.scale == SCALES[-1] and bar == 4:
            chords = [(self.tonic + step) % 12 + 24 for step in _BLUES for _ in range(bar)]
        self.chords = [chords[beat % len(chords)] for beat in range(len(self.beats_s))]
        self.key = self.tonic + 12 * (self.scale[2] == 3)

    def pitch(self, degree: int) -> int:
        return self.tonic + 12 * (degree // 7) + self.scale[degree % 7]

    def tune(self, part: Part, centre: int) -> None:
        rng = self.rng
        density = rng.choice((0.2, 0.35, 0.5, 0.6, 0.8, 1.5)) * min(1, self.tick_s / 0.13)
        gate, doubling = rng.choice((0.5, 0.85, 0.95, 1.0)), rng.choice((*[0] * 7, -7, -2, -5))
        degree = home = (centre - self.tonic) * 7 // 12
        for bar in self.bars:
            for tick, ticks in self.rhythm(density):
                degree += rng.choice((-4, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 4))
                degree += (degree < home - 5) * 3 - (degree > home + 5) * 3
                is_chord_tone = self.pitch(degree) % 12 in self.tones(bar + tick)
                degree += tick % self.beat == 0 and not is_chord_tone
                if rng.random() < 0.1:
                    continue
                accidental = rng.choice((-1, 1)) if rng.random() < 0.04 else 0
                self.play(part, self.pitch(degree) + accidental, bar + tick, ticks * gate, 95)
                if doubling:
                    self.play(Part.CHORDS, self.pitch(degree + doubling), bar + tick, ticks, 85)


def compose(rng: Random, duration_s: float, *, is_steady: bool = False) -> Song:
    """A new piece that fills `duration_s`, usually starting in mid-bar as an excerpt does."""
    composer = Composer(rng, duration_s, is_steady=is_steady)
    lineup = rng.choices(list(_LINEUPS), list(_LINEUPS.values()))[0]
    if "L" in lineup:
        composer.tune(Part.LEAD, rng.choice((52, 57, 60, 64, 67, 70, 74, 79, 86)))
    if "C" in lineup:
        composer.accompany(Part.CHORDS)
    if "B" in lineup:
        composer.bass()
    if "F" in lineup:
        composer.accompany(Part.FILL)
    if "D" in lineup:
        composer.drums()
    pools = (LEADS, CHORD_PROGRAMS, BASSES, CHORD_PROGRAMS, KITS)
    programs = {part: rng.choice(pool) for part, pool in enumerate(pools)}
    if "D" not in lineup and rng.random() < 0.4:
        programs |= dict.fromkeys(range(Part.DRUMS), rng.choice(SOLOISTS))
    return composer.song(programs)
