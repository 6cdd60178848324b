"""How a player bends a line, and a synthetic singer. Soundfonts have no voice that has words."""

import math
from random import Random

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from .song import PlayedNote

STEP_S = 0.01
_VOWELS_HZ = (
    (730, 1150, 2500), (530, 1850, 2500), (300, 2250, 3000), (500, 850, 2450), (330, 800, 2300),
    (660, 1700, 2450), (490, 1350, 2400), (400, 2000, 2600),
)  # fmt: skip


def expression(
    notes: list[PlayedNote], duration_s: float, rng: Random, amount: float
) -> np.ndarray:
    """The pitch of one line every `STEP_S`, with glides, scoops, falls, drift and vibrato.

    `amount` is about 0.3 for a careful player and 1 for a free singer.
    """
    time_s = np.arange(0, duration_s + 2 * STEP_S, STEP_S)
    noise = np.random.default_rng(rng.getrandbits(32))
    written, ornament, depths = np.zeros((3, len(time_s)))
    written += notes[0].pitch
    depth = rng.choice((0.1, 0.3, 0.5, 0.8, 1.2)) * rng.uniform(0.5, 1) * math.sqrt(amount)
    delay_s, last_s = rng.uniform(0.05, 0.5), -1.0
    for note in notes:
        is_fresh = note.start_s > last_s + 0.08
        later = slice(max(0, round((note.start_s - 0.07 * is_fresh) / STEP_S)), None)
        age_s, last_s = (time_s[later] - note.start_s).clip(0), note.end_s
        written[later] = note.pitch + rng.gauss(0, 0.17 * amount)
        scoop = rng.gauss(-0.7, 0.8) * amount * (rng.random() < (0.7 if is_fresh else 0.3))
        settle_s = min(rng.uniform(0.03, 0.1), (note.end_s - note.start_s) / 4)
        ornament[later] = scoop * np.exp(-age_s / settle_s)
        if rng.random() < 0.2 * amount:
            left_s = (note.end_s - time_s[later]).clip(0)
            ornament[later] -= rng.uniform(0.3, 2.5) * np.exp(-left_s / (settle_s / 2))
        depths[later] = depth * rng.uniform(0.6, 1.2) * (age_s / delay_s).clip(max=1)
    drift, wobble = gaussian_filter1d(noise.standard_normal((2, len(time_s))), 10) * 6
    phase = math.tau * STEP_S * np.cumsum(rng.uniform(4.5, 7) + 0.3 * wobble)
    glide = rng.uniform(0.5, 1 + 3.5 * amount)
    pitch = gaussian_filter1d(written + ornament, glide, mode="nearest")
    return pitch + gaussian_filter1d(depths, 2) * np.sin(phase) + 0.13 * amount * drift


def sing(
    notes: list[PlayedNote], pitch: np.ndarray, samples: int, rate_hz: int, rng: Random
) -> np.ndarray:
    """One line on syllables, or hummed, or as a tone of few harmonics. `pitch` is `expression`'s."""
    noise = np.random.default_rng(rng.getrandbits(32))
    kind = rng.choices(("words", "hum", "tone"), (7, 2, 1))[0]
    level, hiss, formants = _syllables(notes, len(pitch), kind == "words", rng)
    hertz = 440 * 2 ** ((pitch + 0.04 * noise.standard_normal(len(pitch)) - 69) / 12)
    numbers = np.arange(1, min(48, max(3, int(7000 / np.median(hertz)))))[:, None]
    partials_hz = numbers * hertz
    gains = numbers ** -rng.uniform(*{"words": (0.3, 1.5), "hum": (1, 2.5), "tone": (1, 6)}[kind])
    if kind != "tone":
        widths_hz = rng.uniform(0.7, 2.2) * np.array([70, 100, 160])
        peaks = zip(
            formants * rng.uniform(0.88, 1.2), widths_hz, (1, rng.random(), 0.5), strict=True
        )
        shape = sum(size / (1 + ((partials_hz - hz) / width) ** 2) for hz, width, size in peaks)
        gains = gains * (shape + rng.uniform(0.02, 0.3))
    gains = gains * (partials_hz < 0.45 * rate_hz)
    gains = (gains * level / (np.linalg.norm(gains, axis=0) + 1e-9)).astype(np.float32)
    steps = np.arange(samples) / (rate_hz * STEP_S)

    def sampled(row: np.ndarray) -> np.ndarray:
        return np.interp(steps, np.arange(len(row)), row).astype(np.float32)

    phase = (math.tau * (np.cumsum(sampled(hertz), dtype=float) / rate_hz % 1)).astype(np.float32)
    wave = sum(sampled(gain) * np.sin(phase * np.float32(n)) for n, gain in enumerate(gains, 1))
    white = noise.standard_normal(samples + 1).astype(np.float32)
    breath = (
        lfilter([0.4], [1, -0.7], white[1:]) * (1 + 0.6 * np.cos(phase)) * 0.2 * rng.random() ** 2
    )
    return (wave + breath * sampled(level) + np.diff(white) * sampled(hiss)).astype(np.float32)


def _syllables(
    notes: list[PlayedNote], steps: int, has_words: bool, rng: Random
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voice's level, its consonants' hiss, and three formants, every `STEP_S`."""
    level, hiss = np.zeros((2, steps))
    formants = np.tile(np.array(rng.choice(_VOWELS_HZ), float)[:, None], steps)
    before = None
    for note in notes:
        start, end = (min(max(0, round(s / STEP_S)), steps) for s in (note.start_s, note.end_s))
        level[start:end] = note.velocity / 100 * np.geomspace(1, rng.uniform(0.4, 1.4), end - start)
        is_tied = before and before.pitch != note.pitch and note.start_s < before.end_s + 0.05
        room = int((note.start_s - before.start_s) / STEP_S / 3) if before else 10
        consonant = slice(max(0, start - min(rng.randint(3, 10), max(3, room))), start)
        before = note
        if is_tied and rng.random() < (0.3 if has_words else 0.7):
            continue
        level[consonant] *= rng.choice((0, 0, 0.15, 0.35))
        if has_words:
            hiss[consonant] = rng.choice((0, 0, 0.05, 0.2))
            formants[:, consonant] = np.array([250, rng.uniform(900, 2000), 2600])[:, None]
            formants[:, start:] = np.array(rng.choice(_VOWELS_HZ))[:, None]
            if rng.random() < 0.4:  # a diphthong
                formants[:, (start + end) // 2 :] = np.array(rng.choice(_VOWELS_HZ))[:, None]
    soft = rng.uniform(0.7, 2)
    return (
        gaussian_filter1d(level, soft),
        gaussian_filter1d(hiss, 1),
        gaussian_filter1d(formants, 2.5),
    )
