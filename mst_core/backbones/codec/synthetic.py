"""Made-up music to fit a probe on: every pitch, in many timbres, chords, rooms and levels.

A probe learns from each change of note, so it is busier and more chromatic than real music.
"""

import numpy as np
import torch
from numpy.random import Generator
from scipy.signal import butter, fftconvolve, sosfilt
from torch import Tensor

from ...audio.conform import fit_length, resample

_RATE_HZ = 24_000
_SCENE_S = 2.0  # the players, the room and the level change this often
_SCENE = round(_SCENE_S * _RATE_HZ)
_TABLE = 2048  # samples in one period of a timbre
_REGISTERS = ((28, 55), (45, 72), (55, 84), (64, 96))  # MIDI notes


def synthetic_music(seed: int, samples: int, rate: int, channels: int) -> Tensor:
    """(channels, samples) at `rate`, within full scale. The same for the same `seed`."""
    rng = np.random.default_rng(seed)
    scenes = [_scene(rng, channels) for _ in range(int(samples / rate / _SCENE_S) + 1)]
    wave = torch.from_numpy(np.concatenate(scenes, axis=1)).float()
    return fit_length(resample(wave, _RATE_HZ, rate), samples).clamp(-1, 1)


def _scene(rng: Generator, channels: int) -> np.ndarray:
    tuning = rng.normal(0, 0.1)
    parts = [(_line(rng, tuning), rng.uniform(-12, 0)) for _ in range(rng.integers(1, 7))]
    if rng.random() < 0.5:
        parts.append((_drums(rng), rng.uniform(-15, 0)))
    parts.append((_noise(rng, _SCENE), rng.uniform(-60, -12)))
    dry = np.zeros((channels, _SCENE))
    for part, level_db in parts:
        dry += rng.uniform(0.3, 1, (channels, 1)) * 10 ** (level_db / 20) * _unit(part)
    time_s = np.arange(_SCENE // 2) / _RATE_HZ
    room = rng.standard_normal((channels, len(time_s))) * 1e-3 ** (time_s / rng.uniform(0.2, 2))
    wet = fftconvolve(dry, room, axes=1)[:, :_SCENE]
    return _unit(_unit(dry) + rng.random() ** 2 * _unit(wet)) * 10 ** (rng.uniform(-30, -13) / 20)


def _line(rng: Generator, tuning: float) -> np.ndarray:
    """One player's notes, which ring on into each other."""
    low, high = _REGISTERS[rng.integers(len(_REGISTERS))]
    harmonics = np.arange(1, 41)
    partials = harmonics ** -rng.uniform(0.5, 2.5) * np.exp(rng.normal(0, 0.7, len(harmonics)))
    partials[1::2] *= rng.choice([1, 1, 0.2])  # a reed or a square wave
    decay_hz, attack_s = rng.choice([0, 2, 8]) * rng.random(), 10 ** rng.uniform(-2.5, -1)
    vibrato, pace_s = rng.choice([0, 0, 0.015]) * rng.random(), rng.uniform(0.15, 0.6)
    wave, start = np.zeros(_SCENE), 0
    while start < _SCENE:
        length = round(pace_s * rng.uniform(0.5, 1.5) * _RATE_HZ)
        time_s = np.arange(min(length + _RATE_HZ // 10, _SCENE - start)) / _RATE_HZ
        hz = 440 * 2 ** ((rng.integers(low, high) + tuning + rng.normal(0, 0.06) - 69) / 12)
        phases = np.exp(2j * np.pi * rng.random(len(harmonics)))
        table = np.fft.irfft(np.r_[0, partials * phases * (harmonics * hz < _RATE_HZ / 2)], _TABLE)
        cycles = hz * (time_s + vibrato / 35 * np.sin(35 * time_s))
        envelope = np.minimum(time_s / attack_s, (time_s[-1] - time_s) / 0.1).clip(max=1)
        note = table[(cycles * _TABLE).astype(int) % _TABLE] * envelope * np.exp(-decay_hz * time_s)
        wave[start : start + len(note)] += rng.uniform(0.5, 1) * note
        start += length
    return wave


def _drums(rng: Generator) -> np.ndarray:
    time_s = np.arange(_RATE_HZ // 4) / _RATE_HZ
    kick = np.sin(2 * np.pi * rng.uniform(45, 110) * (time_s - 0.03 * np.exp(-40 * time_s)))
    kit = [kick, _noise(rng, len(time_s)), _noise(rng, len(time_s))]
    kit = [_unit(drum) * np.exp(-rng.uniform(15, 60) * time_s) for drum in kit]
    wave = np.zeros(_SCENE + len(time_s))
    for start in range(0, _SCENE, round(rng.uniform(0.12, 0.4) * _RATE_HZ)):
        wave[start : start + len(time_s)] += rng.uniform(0.3, 1) * kit[rng.integers(len(kit))]
    return wave[:_SCENE]


def _noise(rng: Generator, samples: int) -> np.ndarray:
    low_hz = 10 ** rng.uniform(1.3, 3.5)
    band = butter(1, (low_hz, 3 * low_hz), "bandpass", fs=_RATE_HZ, output="sos")
    return sosfilt(band, rng.standard_normal(samples))


def _unit(wave: np.ndarray) -> np.ndarray:
    return wave / (wave.std() + 1e-12)
