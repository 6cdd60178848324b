"""From the tracker's odds to a key, and to chords that change on beats."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from ...chords import PITCH_CLASSES, spell_chord
from ...leadsheet import METRES, NO_CHORD, Beat, Chord, Note
from ..spectrum import FRAME_RATE_HZ
from .paths import best_runs
from .tracker import STRIDE
from .vocabulary import QUALITIES, SILENT, chord_tones

_STEP_S = STRIDE / FRAME_RATE_HZ
_IS_MINOR = np.array([3 in steps for steps in QUALITIES.values()])
# A seventh or a suspension is written only when it is this many times as likely as the triad.
_COLOUR_ODDS = np.array([1.0 if name in ("", "m") else 1.5 for name in QUALITIES])
_BAR_COST, _HALF_BAR_COST, _BEAT_COST = 0.05, 0.7, 1.3  # of a change of chord there
_UNBARRED_S = 0.5  # how often a chord may change where there is no beat
_KEY_STEPS = 250  # in one reading of the key


def read_key(logits: np.ndarray, chords: np.ndarray) -> tuple[str, float, float]:
    """The key, and the mean probability of it and of its mode over each 20 s.

    `logits` is (steps, 24), and `chords` the probabilities at those steps.
    """
    parts = np.array_split(logits, max(1, round(len(logits) / _KEY_STEPS)))
    means = torch.from_numpy(np.stack([part.mean(axis=0) for part in parts]))
    odds = means.softmax(dim=1).mean(dim=0).numpy()
    best, triads = int(odds.argmax()), _triads(chords)[:, :24]
    home, first, last = (
        int(own.sum(axis=0).argmax()) for own in (triads, triads[:12], triads[-12:])
    )
    # A piece that starts, ends and mostly rests on a major key's V or ii is Mixolydian or Dorian.
    is_modal = best < 12 and home in ((best + 7) % 12, (best + 2) % 12 + 12)
    if is_modal and home == first == last and triads[:, home].sum() > 2 * triads[:, best].sum():
        odds[[best, home]] = odds[[home, best]]
    mode, tonic = divmod(int(odds.argmax()), 12)
    key = f"{PITCH_CLASSES[tonic]} {('major', 'minor')[mode]}"
    return key, float(odds.max()), float(odds.reshape(2, 12)[mode].sum())


def read_chords(
    odds: np.ndarray,
    beats: Sequence[Beat],
    duration_s: float,
    key: str | None,
    bass: Sequence[Note],
) -> tuple[list[Chord], float]:
    """Decode chords and their confidence from probabilities, (steps, chords and silence)."""
    edges_s, costs = _changes(beats, duration_s)
    totals = np.concatenate([np.zeros((1, odds.shape[1])), odds.cumsum(axis=0, dtype=float)])
    steps = (edges_s / _STEP_S).round().astype(int)
    first = steps[:-1].clip(max=len(odds) - 1)
    end = steps[1:].clip(first + 1, len(odds))
    means = (totals[end] - totals[first]) / (end - first)[:, None]
    qualities = means[:, :SILENT].reshape(len(means), -1, 12)
    triads = _triads(means)
    gains = np.log(triads + 1e-3)
    path, starts = best_runs(gains, np.broadcast_to(-costs[:, None], gains.shape))
    lowest = np.array([note[:3] for note in bass]).reshape(-1, 3)
    chords = []
    for start, stop in pairwise([*starts, len(path)]):
        (is_minor, root), symbol = divmod(int(path[start]), 12), NO_CHORD
        start_s, end_s = float(edges_s[start]), float(edges_s[stop])
        if is_minor < 2:
            votes = qualities[start:stop, :, root].sum(axis=0) * (is_minor == _IS_MINOR)
            quality = int((votes / _COLOUR_ODDS).argmax())
            under = _inversion(lowest, start_s, end_s, chord_tones(12 * quality + root))
            symbol = spell_chord(root, list(QUALITIES)[quality], key, under)
        chords.append(Chord(start_s, end_s, symbol))
    sure = triads[np.arange(len(path)), path][path < 24]
    return (chords, float(sure.mean())) if len(sure) else ([], 0.0)


def _triads(odds: np.ndarray) -> np.ndarray:
    """(steps, major triads, minor ones and silence). Sevenths and suspensions count as their triad."""
    qualities = odds[:, :SILENT].reshape(len(odds), -1, 12)
    major, minor = (qualities[:, which].sum(axis=1) for which in (~_IS_MINOR, _IS_MINOR))
    return np.hstack([major, minor, odds[:, SILENT:]])


def _changes(beats: Sequence[Beat], duration_s: float) -> tuple[np.ndarray, np.ndarray]:
    """The times at which a chord may change, then the end; and what a change costs at each."""
    costs = {0.0: 0.0}
    for beat in beats:
        is_half = 2 * (beat.number - 1) == METRES.get(beat.metre)
        cost = _BAR_COST if beat.number == 1 else _HALF_BAR_COST if is_half else _BEAT_COST
        if 0.1 < beat.time_s < duration_s - 0.1:
            costs[beat.time_s] = cost
    for start_s, end_s in pairwise([*costs, duration_s]):
        if end_s - start_s > 4 * _UNBARRED_S:
            costs |= dict.fromkeys(np.arange(start_s, end_s - 0.3, _UNBARRED_S)[1:], _BEAT_COST)
    times_s = sorted(costs)
    return np.array([*times_s, duration_s]), np.array([costs[time_s] for time_s in times_s])


def _inversion(bass: np.ndarray, start_s: float, end_s: float, tones: list[int]) -> int | None:
    """The third or fifth, if the bass holds it for most of the chord and shuns the root."""
    near = bass[
        max(0, np.searchsorted(bass[:, 0], start_s) - 1) : np.searchsorted(bass[:, 0], end_s)
    ]
    held_s = (near[:, 1].clip(max=end_s) - near[:, 0].clip(min=start_s)).clip(min=0)
    shares = np.bincount(near[:, 2].astype(int) % 12, held_s, 12) / (end_s - start_s)
    under = int(shares.argmax())
    return under if under in tones[1:3] and shares[under] > 0.6 > 4 * shares[tones[0]] else None
