"""Composed tunes, played on the starter's voices in six styles.

A tune's number fixes its tempo, key, chords and melody, so it has a true answer in every style.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from random import Random
from typing import NamedTuple

import numpy as np
import soxr
from scipy import fft

from mst_core.backbones.starter.orchestra import shipped_orchestra
from mst_core.backbones.starter.palette import INSTRUMENTS, KIT
from mst_core.backbones.starter.voices import SYNTH_RATE_HZ
from mst_core.training.hearing.compose import Composer
from mst_core.training.hearing.song import Part

RATE_HZ, SAMPLES = 11_025, 65_536  # 5.9 s, or 64 frames of ACE-Step's latent
# The first tune of each set. No set reaches the next.
TUNES = {"validation": 0, "held-out": 1_000, "classifier": 10_000, "training": 100_000}
_LEVELS_DB = {Part.LEAD: 0, Part.CHORDS: -7, Part.BASS: -6, Part.DRUMS: -8}
_LONGEST_NOTE_S = 2.9
_LOUD_DRUMS = ("kick", "snare")
_FFT_SIZE = 81_920  # a clip and its reverb


class Band(NamedTuple):
    """What a style chooses from. Patterns are bars of sixteenth notes, in which - holds a note.

    In chords, x is the whole chord, p its root and fifth, and a digit one of its notes.
    """

    leads: tuple[str, ...]
    chords: tuple[str, ...]
    basses: tuple[str, ...]
    chord_patterns: tuple[str, ...]
    bass_patterns: tuple[str, ...]
    reverb_s: float
    kit: str = ""
    grooves: tuple[dict[str, str], ...] = ({},)


STYLES = {
    "solo piano": Band(
        ("piano",),
        ("piano",),
        ("piano",),
        ("0-1-2-1-0-1-2-1-", "x-------x-------", "....x---....x---"),
        ("0---------------", "0-------2-------"),
        1.0,
    ),
    "heavy metal": Band(
        ("distorted guitar", "overdriven guitar"),
        ("distorted guitar",),
        ("picked bass",),
        ("p-p-p-p-p-p-p-p-", "p-----p-----p---"),
        ("0-0-0-0-0-0-0-0-",),
        0.4,
        "power",
        (
            {"kick": "x.x.x.x.x.x.x.x.", "snare": "....x.......x...", "open hat": "x..." * 4},
            {"kick": "x.....x.x.x.....", "snare": "....x.......x...", "ride": "x." * 8},
        ),
    ),
    "jazz": Band(
        ("saxophone", "trumpet", "vibraphone"),
        ("jazz guitar", "electric piano"),
        ("upright bass",),
        ("x--...x-........", "x-..x-..x-..x-.."),
        ("0---1---2---1---", "0---2---0---1---"),
        0.6,
        "jazz",
        ({"ride": "x...x..xx...x..x", "hat": "....x.......x..."},),
    ),
    "electronic dance": Band(
        ("saw synth", "square synth"),
        ("synth pad", "poly synth"),
        ("synth bass",),
        ("x---------------", "..x-..x-..x-..x-"),
        ("..0-..0-..0-..0-", "0--0--0-0--0--0-"),
        0.8,
        "machine",
        ({"kick": "x..." * 4, "snare": "....x.......x...", "hat": "..x." * 4},),
    ),
    "orchestra": Band(
        ("violin", "oboe", "french horn"),
        ("strings",),
        ("cello",),
        ("x---------------", "x-------x-------"),
        ("0---------------", "0-------0-------"),
        1.4,
    ),
    "folk": Band(
        ("flute", "harmonica"),
        ("acoustic guitar", "nylon guitar"),
        ("electric bass",),
        ("x---x-x---x-x-x-", "0-2-1-2-0-2-1-2-"),
        ("0-----..2-----..",),
        0.5,
        "brush",
        ({"shaker": "x." * 8}, {"shaker": "..x." * 4, "low conga": "x.......x......."}),
    ),
}


class Clip(NamedTuple):
    wave: np.ndarray  # (SAMPLES,) at `RATE_HZ`
    prompt: str  # the style's name, then its instruments


class Pair(NamedTuple):
    tune: int
    source: str
    target: str


def pairs(split: str, count: int) -> list[Pair]:
    """Each on a tune of its own. Every thirty cover all the ways from one style to another."""
    ways = list(permutations(STYLES, 2))
    Random(0).shuffle(ways)
    return [Pair(TUNES[split] + number, *ways[number % len(ways)]) for number in range(count)]


def play(tune: int, style: str, lead_style: str = "") -> Clip:
    """With `lead_style`, the tune's instrument comes from there, and the prompt names no style."""
    rng = Random(tune)
    composer = Composer(rng, SAMPLES / RATE_HZ, "4/4", rng.uniform(80, 140), is_steady=True)
    composer.tune(Part.LEAD, rng.randint(68, 76))
    composer.notes = [note for note in composer.notes if note.part == Part.LEAD]
    composer.rng = rng = Random(f"{tune} {style}")
    band, leads = STYLES[style], STYLES[lead_style or style].leads
    players = dict(enumerate(map(rng.choice, (leads, band.chords, band.basses))))
    _back(composer, band)
    dry = np.zeros(SAMPLES, np.float32)
    for part, level_db in _LEVELS_DB.items():
        stem = _stem(composer, part, players.get(part, band.kit))
        dry += stem * (10 ** ((level_db + rng.uniform(-2, 2)) / 20) / (stem.std() + 1e-6))
    room = 1 + rng.uniform(0.1, 0.3) * _reverb(band.reverb_s, rng.randrange(16))
    wave = fft.irfft(fft.rfft(dry, _FFT_SIZE) * room)[:SAMPLES]
    names = ["" if lead_style else style, *players.values(), "drums" * bool(band.kit)]
    return Clip(wave * (0.1 / wave.std()), ", ".join(filter(None, dict.fromkeys(names))))


def styles_of(tune: int) -> tuple[str, str]:
    """The arguments of `play` for a tune to learn from. One in four has a guest on the tune."""
    rng = Random(f"styles {tune}")
    style, guest = rng.sample(list(STYLES), 2)
    return style, guest if rng.random() < 0.25 else ""


def _back(composer: Composer, band: Band) -> None:
    """Add the chords, the bass and the drums."""
    rng = composer.rng
    for part, patterns, floor in (
        (Part.CHORDS, band.chord_patterns, rng.randint(46, 52)),
        (Part.BASS, band.bass_patterns, rng.randint(33, 38)),
    ):
        for tick, ticks, sign in _events(composer, rng.choice(patterns)):
            tones = composer.tones(tick)
            chosen = {"x": tones, "p": tones[:3:2]}.get(sign) or [tones[int(sign)]]
            for tone in chosen:
                composer.play(part, floor + (tone - floor) % 12, tick, 0.9 * ticks, 85)
    for drum, pattern in rng.choice(band.grooves).items():
        for tick, _, _ in _events(composer, pattern):
            composer.play(Part.DRUMS, KIT[drum].key, tick, 1, 100 if drum in _LOUD_DRUMS else 85)


def _events(composer: Composer, pattern: str) -> Iterator[tuple[int, int, str]]:
    """(tick, length, sign) in every bar. A held note is struck again where the chord changes."""
    for bar in composer.bars:
        for found in re.finditer(r"\w-*", pattern):
            start, end = bar + found.start(), bar + found.end()
            for tick in range(start + 1, end + 1):
                if tick == end or composer.tones(tick) != composer.tones(start):
                    yield start, tick - start, found[0][0]
                    start = tick


def _stem(composer: Composer, part: Part, player: str) -> np.ndarray:
    stem = np.zeros(SAMPLES, np.float32)
    for note in (note for note in composer.notes if note.part == part):
        if part == Part.DRUMS:
            wave = _hit(player, note.pitch)
        else:
            release = _release(player)
            held = round((note.end_s - note.start_s) * RATE_HZ)
            wave = _note(player, note.pitch)[: held + len(release)].copy()
            wave[-len(release) :] *= release
        start = round(note.start_s * RATE_HZ)
        span = stem[max(0, start) : max(0, start + len(wave))]
        span += wave[max(0, -start) :][: len(span)] * np.float32(note.velocity / 100) ** 2
    return stem


_orchestra = cache(shipped_orchestra)


@cache
def _note(instrument: str, pitch: int) -> np.ndarray:
    return _orchestra().note(instrument, pitch, 0.0, _LONGEST_NOTE_S, RATE_HZ)


@cache
def _hit(kit: str, key: int) -> np.ndarray:
    drum = next(name for name, own in KIT.items() if own.key == key)
    return soxr.resample(_orchestra().hit(kit, drum), SYNTH_RATE_HZ, RATE_HZ)


@cache
def _release(instrument: str) -> np.ndarray:
    samples = round(INSTRUMENTS[instrument].release_s * RATE_HZ)
    return np.geomspace(1, 0.01, samples, dtype=np.float32)


@cache
def _reverb(duration_s: float, seed: int) -> np.ndarray:
    """The spectrum of a decaying noise of unit energy."""
    samples = round(duration_s * RATE_HZ)
    tail = np.random.default_rng(seed).standard_normal(samples) * np.geomspace(1, 1e-3, samples)
    return fft.rfft((tail / np.linalg.norm(tail)).astype(np.float32), _FFT_SIZE)
