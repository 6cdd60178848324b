"""Music whose description is known, for descriptions.py."""

from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch

from mst_core import Audio
from mst_core.chords import PITCH_CLASSES
from mst_core.features.spectrum import RATE_HZ
from mst_core.training.hearing.compose import SCALES, Composer, compose
from mst_core.training.hearing.players import LEADS
from mst_core.training.hearing.render import Soundfont, record, render
from mst_core.training.hearing.song import Part

MAJOR, MINOR = SCALES[0], SCALES[2]


class Band(NamedTuple):
    programs: tuple[tuple[int, ...], ...]  # General MIDI choices for the lead, chords and bass
    bpm: tuple[int, int]
    drums: dict[int, tuple[int, ...]]  # for each key, the sixteenths of two beats that it plays
    kit: int
    genres: tuple[str, ...]  # those that count as right
    instruments: tuple[str, ...]


# fmt: off
BANDS = {
    "piano": Band(((0,), (0,), (0,)), (60, 100), {}, 0, ("classical",), ("piano",)),
    "strings": Band(((40, 48), (48, 49), (42, 43)), (60, 100), {}, 0, ("classical", "cinematic"),
                    ("strings", "violin", "cello")),
    "metal": Band(((29, 30), (30,), (34,)), (135, 175), {36: (0, 1, 2, 3, 6), 38: (4,), 46: (0, 2, 4, 6)},
                  16, ("metal", "rock"), ("distorted guitar", "electric guitar", "bass guitar")),
    "electronic": Band(((80, 81), (62, 81, 90), (38, 39)), (120, 140), {36: (0, 4), 39: (4,), 46: (2, 6)},
                       25, ("electronic",), ("synthesizer",)),
    "organ": Band(((19,), (19,), (19,)), (60, 90), {}, 0, ("classical",), ("pipe organ",)),
    "folk": Band(((24, 25), (25,), (25,)), (70, 110), {}, 0, ("folk", "country"), ("acoustic guitar",)),
    "jazz": Band(((65, 66), (0, 26), (32,)), (110, 170), {51: (0, 4, 6), 44: (4,)}, 32, ("jazz",),
                 ("saxophone", "piano", "electric guitar")),
    "bells": Band(((9, 10), (8, 10), (8,)), (60, 100), {}, 0, (), ("glockenspiel", "music box")),
}
# fmt: on


def piece(seed: int, font: Soundfont, duration_s: float = 60) -> tuple[Audio, dict[str, Any]]:
    """One of the training composer's pieces at a steady tempo, as if recorded, and its facts."""
    plan, rng = (
        Composer(Random(f"piece {seed}"), duration_s, is_steady=True),
        Random(f"piece {seed}"),
    )
    dry = render(compose(rng, duration_s, is_steady=True), font, rng).wave
    return _recorded(dry, seed), _facts(plan)


def band(style: str, seed: int, font: Soundfont, duration_s: float = 20) -> tuple[Audio, dict]:
    """A piece in one of `BANDS`, and its facts."""
    rng, players = Random(f"{style} {seed}"), BANDS[style]
    plan = Composer(rng, duration_s, "4/4", rng.uniform(*players.bpm), is_steady=True)
    plan.scale, plan.swing = rng.choice((MAJOR, MINOR)), 0.6 * (style == "jazz")
    plan.harmonise(4 if style == "jazz" else 3)
    plan.tune(Part.LEAD, {"bells": 84, "metal": 57, "jazz": 62}.get(style, 69))
    plan.accompany(Part.CHORDS)
    if style != "bells":
        plan.bass()
    for key, ticks in players.drums.items():
        for tick in (start + t for start in range(0, plan.bars[-1] + 16, 8) for t in ticks):
            plan.play(Part.DRUMS, key, tick, 1, 100)
    programs = dict(zip(Part, map(rng.choice, players.programs), strict=False))
    song = plan.song(programs | {Part.DRUMS: players.kit})
    dry = np.zeros(round(duration_s * font.rate_hz), np.float32)
    for part, program in song.programs.items():  # not `render`, whose leads are sometimes sung
        if notes := [note for note in song.notes if note.part == part]:
            stem = font.play(notes, program, duration_s)
            dry += stem / (stem.std() + 1e-4)
    wave = torch.from_numpy(dry / abs(dry).max())
    return Audio(0.9 * wave[None], font.rate_hz), _facts(plan)


class _Soloist(Composer):
    """Plays some of the notes that belong on a beat early, which the training composer never does."""

    syncopation = 0.0

    def rhythm(self, density: float) -> list[tuple[int, int]]:
        ticks = {
            tick - self.rng.choice((1, 2))
            if tick and tick % self.beat == 0 and self.rng.random() < self.syncopation
            else tick
            for tick, _ in super().rhythm(density)
        }
        return [(a, b - a) for a, b in pairwise([*sorted(ticks), self.bar])]


def line(seed: int, font: Soundfont) -> tuple[Audio, dict[str, Any]]:
    """4 to 10 s of one instrument or voice, often syncopated and loosely timed."""
    rng = Random(f"line {seed}")
    plan = _Soloist(rng, rng.uniform(4, 10), is_steady=True)
    plan.slop_s, plan.syncopation = (
        rng.choice((0.005, 0.01, 0.018, 0.025)),
        rng.choice((0, 0.25, 0.5)),
    )
    plan.tune(Part.LEAD, rng.choice((55, 60, 64, 67, 70, 74, 79)))
    return _recorded(
        render(plan.song({Part.LEAD: rng.choice(LEADS)}), font, rng).wave, seed
    ), _facts(plan)


def _recorded(dry: np.ndarray, seed: int) -> Audio:
    torch.manual_seed(seed)
    return Audio(record(torch.from_numpy(dry)[None], RATE_HZ), RATE_HZ)


def _facts(plan: Composer) -> dict[str, Any]:
    mode = "major" if plan.scale[2] == 4 else "minor"
    return {
        "tempo_bpm": 60 / plan.tick_s / plan.beat,
        "key": f"{PITCH_CLASSES[plan.tonic]} {mode}",
        "time_signature": plan.metre,
        "is_modal": plan.scale in SCALES[4:],
    }
