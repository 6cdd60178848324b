"""Music whose description is known, for descriptions.py. Odd seeds were tuned on."""

from itertools import count, pairwise
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch

from mst_core import Audio
from mst_core.features.key import PITCH_CLASSES
from mst_core.features.spectrum import RATE_HZ
from mst_core.training.starter.compose import _LEADS, _SCALES, Note, Part, Song, _Composer, compose
from mst_core.training.starter.render import Soundfont, record, render

MAJOR, MINOR = _SCALES[0], _SCALES[2]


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
    # A drifting tempo suits a few seconds, and would double in a minute.
    name = next(f"{seed}.{n}" for n in count() if not _Composer(Random(f"{seed}.{n}"), 1).drift)
    plan, rng = _Composer(Random(name), duration_s), Random(name)
    dry = render(compose(rng, duration_s), font, rng)
    return _recorded(dry, seed), _facts(plan)


def band(style: str, seed: int, font: Soundfont, duration_s: float = 20) -> tuple[Audio, dict]:
    """A piece in one of `BANDS`, and its facts."""
    rng, players = Random(f"{style} {seed}"), BANDS[style]
    plan = _Composer(rng, duration_s)
    plan.beat, plan.bar, plan.chord_ticks, plan.drift, plan.start_s = 4, 16, 16, 0, 0.0
    plan.tick_s, plan.scale = 15 / rng.uniform(*players.bpm), rng.choice((MAJOR, MINOR))
    plan.bars = range(0, int(duration_s / plan.tick_s) + 1, plan.bar)
    plan.swing, plan.chord_size = (0.6, 4) if style == "jazz" else (0, 3)
    plan.tune(Part.LEAD, {"bells": 84, "metal": 57, "jazz": 62}.get(style, 69))
    plan.accompany(Part.CHORDS)
    if style != "bells":
        plan.bass()
    for key, ticks in players.drums.items():
        for tick in (start + t for start in range(0, plan.bars[-1] + 16, 8) for t in ticks):
            plan.play(Part.DRUMS, key, tick, 1, 100)
    programs = dict(zip(Part, map(rng.choice, players.programs), strict=False))
    song = Song(sorted(plan.notes), programs | {Part.DRUMS: players.kit}, duration_s)
    dry = np.zeros(round(duration_s * font.rate_hz), np.float32)
    for part, program in song.programs.items():  # not `render`, whose leads are sometimes sung
        if notes := [note for note in song.notes if note.part == part]:
            stem = font.play(notes, program, duration_s)
            dry += stem / (stem.std() + 1e-4)
    wave = torch.from_numpy(dry / abs(dry).max())
    return Audio(0.9 * wave[None], font.rate_hz), _facts(plan)


class _Soloist(_Composer):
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
    """4 to 12 s of one instrument or voice: a loop of whole bars, or a cut from anywhere."""
    rng = Random(f"line {seed}")
    plan, is_loop = _Soloist(rng, 12), rng.random() < 0.5
    plan.drift, plan.slop_s = 0, rng.choice((0.005, 0.01, 0.018, 0.025))
    plan.syncopation, duration_s = rng.choice((0, 0.25, 0.5)), rng.uniform(4, 10)
    if is_loop:
        bar_s = plan.bar * plan.tick_s
        plan.start_s, duration_s = 0.0, next(n * bar_s for n in (1, 2, 4, 8) if n * bar_s >= 4)
    phrase_s = duration_s * rng.choice((1, 1, 0.85, 0.7))  # a phrase may end before the clip does
    notes: list[Note] = []
    while len(notes) < 8:
        plan.notes = []
        plan.tune(Part.LEAD, rng.choice((55, 60, 64, 67, 70, 74, 79)))
        notes = sorted(n for n in plan.notes if n.part == Part.LEAD and n.start_s < phrase_s)
    dry = render(Song(notes, {Part.LEAD: rng.choice(_LEADS)}, duration_s), font, rng)
    return _recorded(dry, seed), _facts(plan) | {"is_loop": is_loop}


def _recorded(dry: np.ndarray, seed: int) -> Audio:
    torch.manual_seed(seed)
    return Audio(record(torch.from_numpy(dry)[None], RATE_HZ), RATE_HZ)


def _facts(plan: _Composer) -> dict[str, Any]:
    mode = "major" if plan.scale[2] == 4 else "minor"
    return {
        "tempo_bpm": 60 / plan.tick_s / plan.beat,
        "key": f"{PITCH_CLASSES[plan.tonic]} {mode}",
        "time_signature": "3/4" if plan.bar == 3 * plan.beat else "4/4",
        "is_modal": plan.scale in _SCALES[4:],
    }
