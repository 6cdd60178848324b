"""Playing composed music on soundfonts, and making it sound recorded."""

import math
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from ...errors import MSTError
from .compose import Note, Part, Song

DEBIAN_SOUNDFONTS = (
    Path("/usr/share/sounds/sf2/FluidR3_GM.sf2"),
    Path("/usr/share/sounds/sf3/MuseScore_General_Lite.sf3"),
)
_BEND_STEP_S = 0.02
_BEND_CENTRE, _BEND_PER_SEMITONE = 8192, 4096


class Soundfont:
    """A General MIDI soundfont that plays one part at a time."""

    def __init__(self, path: Path, rate_hz: int) -> None:
        try:
            import tinysoundfont
        except ImportError as error:
            raise MSTError(
                'Training needs tinysoundfont: run pip install ".[train]" in the project folder.'
            ) from error
        self.rate_hz = rate_hz
        self._synth = tinysoundfont.Synth(samplerate=rate_hz)
        try:
            self._font = self._synth.sfload(str(path))
        except RuntimeError as error:
            raise MSTError(f"{path} is not a soundfont.") from error

    def play(
        self, notes: list[Note], program: int, duration_s: float, bend: np.ndarray | None = None
    ) -> np.ndarray:
        """Mono samples. `bend` gives semitones every `_BEND_STEP_S`."""
        synth = self._synth
        synth.program_select(0, self._font, 0, program, is_drums=notes[0].part == Part.DRUMS)
        synth.pitchbend(0, _BEND_CENTRE)
        synth.sounds_off(0)
        synth.generate_simple(self.rate_hz // 10)  # lets the last part's voices die
        # At equal times a note ends before the next begins.
        events: list[tuple] = [(note.end_s, 0, synth.noteoff, (note.pitch,)) for note in notes]
        events += [(note.start_s, 1, synth.noteon, (note.pitch, note.velocity)) for note in notes]
        if bend is not None:
            wheel = (_BEND_CENTRE + _BEND_PER_SEMITONE * bend.clip(-1.9, 1.9)).astype(int).tolist()
            events += [(i * _BEND_STEP_S, 0, synth.pitchbend, (w,)) for i, w in enumerate(wheel)]
        events.append((duration_s, 2, synth.notes_off, ()))
        blocks, done = [], 0
        for time_s, _, action, values in sorted(events, key=lambda event: event[:2]):
            due = round(min(time_s, duration_s) * self.rate_hz) - done
            if due > 0:
                blocks.append(np.frombuffer(synth.generate_simple(due), np.float32))
                done += due
            action(0, *values)
        stereo = np.concatenate(blocks)
        return (stereo[0::2] + stereo[1::2]) / 2


def render(song: Song, font: Soundfont, rng: Random) -> np.ndarray:
    """A dry mono mix with a random balance. Some leads waver, and some are sung."""
    mix = np.zeros(round(song.duration_s * font.rate_hz), np.float32)
    for part in Part:
        notes = [note for note in song.notes if note.part == part]
        if not notes:
            continue
        wavers = part == Part.LEAD and rng.random() < 0.5
        bend = _expression(notes, song.duration_s, rng) if wavers else None
        if bend is not None and rng.random() < 0.45:
            stem = _sing(notes, bend, len(mix), font.rate_hz, rng)
        else:
            stem = font.play(notes, song.programs[part], song.duration_s, bend)
        level_db = rng.gauss({Part.LEAD: 2, Part.FILL: -4, Part.DRUMS: -2}.get(part, -1), 3)
        mix += stem * (10 ** (level_db / 20) / (stem.std() + 1e-4))
    return mix / (mix.std() + 1e-6)


def _expression(notes: list[Note], duration_s: float, rng: Random) -> np.ndarray:
    """A pitch bend with vibrato that grows in each note, scoops, and slightly wrong pitches."""
    time_s = np.arange(0, duration_s, _BEND_STEP_S)
    bend = np.zeros_like(time_s)
    depth, rate_hz, scoop = rng.uniform(0.05, 0.6), rng.uniform(4.5, 7), rng.uniform(0, 0.9)
    for note in notes:
        later = time_s >= note.start_s
        age_s = time_s[later] - note.start_s
        vibrato = depth * np.minimum(age_s / 0.3, 1) * np.sin(2 * np.pi * rate_hz * age_s)
        slide = rng.gauss(-scoop / 2, scoop) * np.exp(-age_s / 0.05)
        bend[later] = vibrato + slide + rng.gauss(0, 0.1)
    return bend


def _sing(
    notes: list[Note], bend: np.ndarray, samples: int, rate_hz: int, rng: Random
) -> np.ndarray:
    """A stand-in for a voice: a new vowel on each note, and a hiss before some."""
    wave = np.zeros(samples, np.float32)
    noise = np.random.default_rng(rng.getrandbits(32))
    for note in notes:
        start, end = int(note.start_s * rate_hz), min(int(note.end_s * rate_hz), samples)
        time_s = np.arange(start, end) / rate_hz
        pitch = note.pitch + np.interp(time_s / _BEND_STEP_S, np.arange(len(bend)), bend)
        phase = np.cumsum(440 * 2 ** ((pitch - 69) / 12)) / rate_hz
        root_hz = 440 * 2 ** ((note.pitch - 69) / 12)
        partials_hz = root_hz * np.arange(1, max(2, int(6000 / root_hz)))
        formants_hz = (rng.uniform(280, 900), rng.uniform(900, 2400), rng.uniform(2500, 3400))
        gains = 0.1 + sum(1 / (1 + ((partials_hz - hz) / 130) ** 2) for hz in formants_hz)
        cycle = np.fft.irfft(np.r_[0, gains * (root_hz / partials_hz) ** 0.7], 2048)
        edges = np.minimum(time_s - note.start_s, note.end_s - time_s) / rng.uniform(0.02, 0.08)
        tone = cycle[(phase % 1 * 2048).astype(int)] / cycle.std() * edges.clip(0, 1)
        wave[start:end] += tone * note.velocity / 100
        hiss = wave[max(0, start - rate_hz // 20) : start]
        hiss += np.diff(noise.normal(size=len(hiss) + 1)) * rng.choice((0, 0, 0.1, 0.3))
    return wave


def record(dry: Tensor, rate_hz: int) -> Tensor:
    """Put each of the unit-level waves (batch, samples) through its own room, desk and tape."""
    batch, samples = dry.shape

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(batch, 1, device=dry.device)

    time_s = torch.arange(2 * rate_hz, device=dry.device) / rate_hz
    room = torch.randn(batch, len(time_s), device=dry.device) * (time_s > 0.008)
    room *= 10 ** (-3 * time_s / uniform(0.25, 2.6))
    room *= 10 ** uniform(-1.3, 0.25) / room.norm(dim=1, keepdim=True)
    room[:, 0] = 1.0
    size = 1 << (samples + len(time_s)).bit_length()
    hz = torch.fft.rfftfreq(size, 1 / rate_hz, device=dry.device).clamp(min=10.0)
    octaves = torch.log2(hz / 1000)
    tone_db = uniform(-2.5, 2) * octaves
    for _ in range(3):
        tone_db = tone_db + uniform(0, 4) * torch.sin(
            octaves * uniform(0.5, 3) + uniform(0, math.tau)
        )
    band = (
        1 / (1 + (20 * 8 ** uniform(0, 1) / hz) ** 4) / (1 + (hz / 3000 / 10 ** uniform(0, 1)) ** 6)
    )
    response = torch.fft.rfft(room, size) * 10 ** (tone_db / 20) * band.sqrt()
    wet = torch.fft.irfft(torch.fft.rfft(dry, size) * response)[:, :samples]
    hiss = torch.fft.rfft(torch.randn_like(dry), size) * (hz + 40) ** -uniform(0, 0.8)
    hiss = torch.fft.irfft(hiss)[:, :samples]
    wet = wet / (wet.std(dim=1, keepdim=True) + 1e-6)
    wet = wet + hiss / hiss.std(dim=1, keepdim=True) * 10 ** uniform(-3.5, -0.9)
    return torch.tanh(wet * 10 ** uniform(-1.8, -0.15))
