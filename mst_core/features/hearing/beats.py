"""From the tracker's odds to beats and bars, through changes of tempo and bars of odd length."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from ...leadsheet import METRES, Beat
from ..spectrum import FRAME_RATE_HZ, peak_offset
from .paths import best_path, best_runs
from .tracker import PLACES, STRIDE, TEMPOS_AN_OCTAVE, TEMPOS_BPM

_BPM_RANGE, _BPM_SLACK = (40, 215), 1.3  # the second is how far a tempo may stray from a given one
_BEAT_GAIN = 1.0
_STIFFNESS, _JUMP_COST = 35.0, 9.0  # of a beat unlike the last by a factor of e; of any new tempo
_OCTAVE_COST = 10.0  # more, for a tempo that halves or doubles: that is seldom a new beat
_LONGEST_LOOP_S, _LOOP_BPM, _LOOP_GAIN = 20, 110, 2.0
_SLOW_BPM = 73
_HALF_BAR_GAIN = 2.5  # for a bar line that the tracker took for the middle of a bar
_RECOUNT_COST = 2.0  # in notes that speak for it: of starting or ceasing to count twice as fast
_OCTAVE_STEPS = 750
_TEMPO_WEIGHT = 0.6  # for each second
_DOWNBEAT_WEIGHT, _PLACE_WEIGHT = 1.0, 0.5
_OPENING_GAIN = 1.5  # music is likelier to start on a bar line than on another beat
_ODD_BAR_COST, _NEW_METRE_COST = 14.0, 20.0
_METRE_COSTS = {"2/4": 0.5, "3/4": 0.0, "4/4": 0.0, "6/8": 0.2}  # for each beat
_SMOOTHING, _MOST_SMOOTHED = 12.0, 0.8  # the second is in frames
_SMOOTHED_BEATS = 128  # at a time, with as many either side; a beat pulls on only some twenty


class Pulse(NamedTuple):
    """The tracker's logits for beats, and its log probabilities for the rest. Time is first."""

    beats: np.ndarray  # (frames,)
    downbeats: np.ndarray  # (frames,)
    places: np.ndarray  # (steps, PLACES)
    tempos: np.ndarray  # (steps, TEMPOS_BPM)


def track_beats(pulse: Pulse, first: int, end: int, bpm: float | None = None) -> np.ndarray:
    """The frames, with fractions, of the beats from `first` to `end`.

    The best path over pairs of a beat's frame and its distance from the beat before.
    """
    slowest, fastest = (bpm / _BPM_SLACK, bpm * _BPM_SLACK) if bpm else _BPM_RANGE
    gaps = np.arange(int(60 * FRAME_RATE_HZ / fastest), int(60 * FRAME_RATE_HZ / slowest) + 2)
    tempos, longest, count = 60 * FRAME_RATE_HZ / gaps, gaps[-1], end - first
    # A difference of one frame may be only rounding.
    changes = (abs(gaps[:, None] - gaps) - 0.75).clip(0) * 2 / (gaps[:, None] + gaps)
    is_octave = abs(abs(np.log2(gaps[:, None] / gaps)) - 1) < 0.2
    moves = -(_STIFFNESS * changes).clip(max=_JUMP_COST).astype(np.float32)
    moves -= _OCTAVE_COST * is_octave * np.float32(1)
    if bpm:
        liking = np.broadcast_to(-60 * np.log(tempos / bpm) ** 2, (count, len(gaps)))
    else:
        places = np.interp(np.log(tempos), TEMPOS_BPM.log(), range(len(TEMPOS_BPM)))
        heard = _one_octave(pulse.tempos[first // STRIDE : end // STRIDE + 1])
        steps = np.arange(first, end) // STRIDE - first // STRIDE
        liking = heard[:, places.round().astype(int)][steps]
        liking = liking - liking.max(axis=1, keepdims=True)
    gains = pulse.beats[first:end, None].clip(min=-5) + _BEAT_GAIN
    totals = (gains + _TEMPO_WEIGHT * liking * gaps / FRAME_RATE_HZ).astype(np.float32)
    # For each frame and gap: the best total from which the next beat may come that much later.
    onward, columns = np.zeros((longest + count, len(gaps)), np.float32), np.arange(len(gaps))
    for start in range(0, count, gaps[0]):  # no beat in so short a block follows another in it
        block = totals[start : start + gaps[0]]
        frames = longest + np.arange(start, start + len(block))
        block += onward[frames[:, None] - gaps, columns]
        onward[frames] = (block[:, :, None] + moves).max(axis=1)
    tail = np.arange(max(0, count - longest), count)
    endings = np.where(tail[:, None] + gaps >= count, totals[tail], -np.inf)
    place, gap = np.unravel_index(endings.argmax(), endings.shape)
    path = [tail[place]]
    while path[-1] >= gaps[gap]:
        path.append(path[-1] - gaps[gap])
        gap = (totals[path[-1]] + moves[gap]).argmax()
    return _refined(first + np.array(path[::-1]), pulse.beats)


def _one_octave(tempos: np.ndarray) -> np.ndarray:
    """Log probabilities in which the minute around a step, not the step, settles half or double.

    A quiet intro on its own often sounds like half the tempo of its song.
    """
    odds, octaves = np.exp(tempos), np.log2(TEMPOS_BPM.numpy())
    is_related = abs((octaves[:, None] - octaves + 0.5) % 1 - 0.5) < 0.01
    wide = _moving_mean(odds, _OCTAVE_STEPS, "constant").clip(min=1e-6)
    wide = _moving_mean(wide.T, 3).T ** 2
    return np.log(odds @ is_related * wide / (wide @ is_related) + 1e-3)


def _moving_mean(values: np.ndarray, size: int, ends: Any = "symmetric") -> np.ndarray:
    """Over `size` steps of the first axis. `ends` is how `np.pad` goes on beyond the data."""
    widths = [(size // 2 + 1, (size - 1) // 2)] + [(0, 0)] * (values.ndim - 1)
    totals = np.pad(values, widths, ends).cumsum(axis=0, dtype=float)
    return ((totals[size:] - totals[:-size]) / size).astype(values.dtype)


def _refined(frames: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Between frames, and evened out by less than a frame (Whittaker, 1922)."""
    around = torch.from_numpy(logits[(frames + np.arange(-1, 2)[:, None]).clip(0, len(logits) - 1)])
    exact = frames + peak_offset(*around).numpy()
    if len(exact) < 4:
        return exact
    weights, even = around[1].sigmoid().numpy() + 0.02, np.empty(len(exact))
    for start in range(0, len(exact), _SMOOTHED_BEATS):
        near = slice(max(0, start - _SMOOTHED_BEATS), start + 2 * _SMOOTHED_BEATS)
        bends = np.diff(np.eye(len(exact[near])), 2, axis=0)
        system = np.diag(weights[near]) + _SMOOTHING * bends.T @ bends
        solved = np.linalg.solve(system, weights[near] * exact[near])
        even[start : start + _SMOOTHED_BEATS] = solved[start - near.start :][:_SMOOTHED_BEATS]
    return exact + (even - exact).clip(-_MOST_SMOOTHED, _MOST_SMOOTHED)


def in_quarter_notes(pulse: Pulse, tune_s: np.ndarray, starts_s: np.ndarray) -> Pulse:
    """Double the tempo of `pulse` wherever a musician would count it twice as fast.

    A slow beat in four is usual under sixteenths. Where the tune moves in its halves and nothing
    moves faster, those are the beats. `tune_s` and `starts_s` are when its notes, and loud ones, begin.
    """
    if len(tune_s) < 2:
        return pulse
    frames = (tune_s * FRAME_RATE_HZ).round().astype(int).clip(max=len(pulse.beats) - 1)
    steps = frames[:-1] // STRIDE
    beat_s = 60 / TEMPOS_BPM.numpy()[pulse.tempos[steps].argmax(axis=1)]
    duple = np.exp(pulse.places[steps]) @ [name in ("2/4", "4/4") for name, _ in PLACES]
    is_duple = _moving_mean(duple, 41) > 0.25
    lengths = np.log2(np.diff(tune_s) / beat_s + 1e-6)
    first, end = np.searchsorted(starts_s, tune_s[:-1] + np.array([[0.14], [0.36]]) * beat_s)
    votes = 1.0 * (abs(lengths + 1) < 0.3) - 1.5 * (abs(lengths) < 0.3) - 2 * (end > first)
    votes = np.where(is_duple & (beat_s > 60 / _SLOW_BPM), votes, -1.5)
    gains = np.stack([0 * votes, votes], axis=1)
    is_halved = best_runs(gains, np.full_like(gains, -_RECOUNT_COST))[0] > 0
    latest = np.searchsorted(frames, np.arange(len(pulse.beats)), "right") - 1
    doubled = is_halved[latest.clip(0, len(is_halved) - 1)]
    beats, tempos, places = pulse.beats.copy(), pulse.tempos.copy(), pulse.places.copy()
    beats[frames[doubled[frames]]] = beats[frames[doubled[frames]]].clip(min=0)
    own = np.flatnonzero(doubled[::STRIDE])
    tempos[own], places[own] = np.roll(tempos[own], TEMPOS_AN_OCTAVE, axis=1), _metres(places[own])
    return Pulse(beats, pulse.downbeats + _HALF_BAR_GAIN * doubled, places, tempos)


def as_a_loop(pulse: Pulse, duration_s: float, first_s: float) -> Pulse:
    """Bias `pulse` towards the beats of 1, 2, 4 or 8 whole bars if the clip may be a loop.

    That is a short one whose first note, at `first_s`, is at its very start. An excerpt is
    usually cut to whole seconds.
    """
    is_cut = abs(duration_s - round(duration_s)) < 0.002
    if duration_s > _LONGEST_LOOP_S or first_s > 0.06 or is_cut:
        return pulse
    count = 2 ** max(2, round(math.log2(duration_s * _LOOP_BPM / 60)))
    phase = np.arange(len(pulse.beats)) * count / (duration_s * FRAME_RATE_HZ)
    frames_off = abs(phase - phase.round()) * duration_s * FRAME_RATE_HZ / count
    is_near = abs(np.log(TEMPOS_BPM.numpy() * duration_s / 60 / count)) < 0.04
    return pulse._replace(
        beats=pulse.beats + _LOOP_GAIN * (frames_off < 1.5).astype(np.float32),
        tempos=torch.from_numpy(pulse.tempos + _LOOP_GAIN * is_near).log_softmax(dim=1).numpy(),
    )


def _metres(places: np.ndarray) -> np.ndarray:
    """Log probabilities of `PLACES` with the same metres, but no say on the place in the bar."""
    is_same = np.array([[one == other for one, _ in PLACES] for other, _ in PLACES])
    return np.log(np.exp(places) @ (is_same / is_same.sum(axis=0)) + 1e-9)


def count_bars(
    pulse: Pulse, frames: np.ndarray, metre: str | None = None, downbeat: int | None = None
) -> list[Beat]:
    """Number the beats at `frames`. From beat number `downbeat`, the bars are all alike."""
    accents = _near(pulse.downbeats, frames).clip(-5, 5)
    gaps = np.diff(frames, append=frames[-1] + 25)
    middles = (frames + 0.4 * gaps) / STRIDE
    steps = middles.astype(int).clip(0, len(pulse.places) - 1)
    said, tempos = pulse.places[steps], TEMPOS_BPM.numpy()[pulse.tempos[steps].argmax(axis=1)]
    # Where the tracker counts at another tempo, only its metre holds.
    is_its_own = abs(np.log(tempos * gaps / 60 / FRAME_RATE_HZ)) < 0.3
    said = np.where(is_its_own[:, None], said, _metres(said)).clip(min=-6)
    is_first = np.array([number == 1 for _, number in PLACES])
    gains = _DOWNBEAT_WEIGHT * (accents[:, None] + 1) * is_first + _PLACE_WEIGHT * said
    gains -= [_METRE_COSTS[name] + 1e3 * (metre not in (None, name)) for name, _ in PLACES]
    gains[0] += _OPENING_GAIN * is_first
    moves = np.array([[_move(before, after) for before in PLACES] for after in PLACES])
    places = [PLACES[state] for state in best_path(gains, moves)]
    if downbeat is not None:
        name = places[min(max(0, downbeat), len(places) - 1)][0]
        places = [(name, (beat - downbeat) % METRES[name] + 1) for beat in range(len(places))]
    return [
        Beat(round(max(0.0, frame) / FRAME_RATE_HZ, 4), number, name)
        for frame, (name, number) in zip(frames.tolist(), places, strict=True)
    ]


def _move(before: tuple[str, int], after: tuple[str, int]) -> float:
    (metre, number), (next_metre, next_number) = before, after
    if metre == next_metre and next_number == number % METRES[metre] + 1:
        return 0.0
    if next_number != 1:
        return -math.inf
    return -_ODD_BAR_COST if metre == next_metre else -_NEW_METRE_COST


def _near(logits: np.ndarray, frames: np.ndarray) -> np.ndarray:
    reached = frames.round().astype(int) + np.arange(-2, 3)[:, None]
    return logits[reached.clip(0, len(logits) - 1)].max(axis=0)


def beat_odds(pulse: Pulse, beats: list[Beat]) -> tuple[np.ndarray, np.ndarray]:
    """For each beat, the probability that one falls there, and that its metre is right."""
    frames = np.array([beat.time_s for beat in beats]) * FRAME_RATE_HZ
    said = np.exp(pulse.places[(frames / STRIDE + 1).astype(int).clip(0, len(pulse.places) - 1)])
    is_same = np.array([[name == beat.metre for name, _ in PLACES] for beat in beats])
    return 1 / (1 + np.exp(-_near(pulse.beats, frames))), (said * is_same).sum(axis=1)


def read_swing(beats: list[Beat], starts_s: np.ndarray) -> float:
    """Where in the beat its second eighth note comes, from the times at which notes begin."""
    if sum(beat.metre == "6/8" for beat in beats) > len(beats) / 2:
        return 2 / 3
    phases = np.interp(starts_s, [beat.time_s for beat in beats], range(len(beats))) % 1
    places = np.linspace(0.5, 0.7, 21)
    counts = np.exp(-0.5 * ((phases[:, None] - places) / 0.025) ** 2).sum(axis=0)
    is_swung = counts.max() > max(2 * counts[0], 0.15 * len(beats)) and counts.argmax() > 5
    return round(float(places[counts.argmax()]), 2) if is_swung else 0.5
