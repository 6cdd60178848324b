"""Playing songs on soundfonts, and making it sound recorded."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from ...errors import MSTError
from ...features.spectrum import RATE_HZ
from .singer import STEP_S, expression, sing
from .song import SINGER, Part, PlayedNote, Song

DEBIAN_SOUNDFONTS = (
    Path("/usr/share/sounds/sf2/FluidR3_GM.sf2"),
    Path("/usr/share/sounds/sf3/MuseScore_General_Lite.sf3"),
)
_BEND_CENTRE, _BEND_RANGE = 8192, 2.5
_RUN_UP_S = 1.0  # of notes that began before the excerpt
_LEVELS_DB: dict[int, float] = {
    Part.LEAD: 1.5,
    Part.CHORDS: -1,
    Part.BASS: -1,
    Part.FILL: -4,
    Part.DRUMS: -1,
}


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
        self,
        notes: list[PlayedNote],
        program: int,
        duration_s: float,
        bend: np.ndarray | None = None,
        stretch: int = 0,
    ) -> np.ndarray:
        """Mono samples. `bend` gives semitones every `STEP_S`.

        Each note is a sample from `stretch` semitones lower, tuned up: another body of instrument.
        """
        synth = self._synth
        synth.program_select(0, self._font, 0, program, is_drums=notes[0].part == Part.DRUMS)
        synth.set_tuning(0, stretch)
        synth.pitchbend_range(0, _BEND_RANGE)
        synth.pitchbend(0, _BEND_CENTRE)
        synth.sounds_off(0)
        synth.generate_simple(self.rate_hz // 10)  # lets the last part's voices die
        shift = 0 if notes[0].part == Part.DRUMS else stretch
        first_s = max(-_RUN_UP_S, min(0.0, *(note.start_s for note in notes)))
        # At equal times a note ends before the next begins.
        events: list[tuple] = [(n.end_s, 0, synth.noteoff, (n.pitch - shift,)) for n in notes]
        events += [(n.start_s, 1, synth.noteon, (n.pitch - shift, n.velocity)) for n in notes]
        if bend is not None:
            wheel = (_BEND_CENTRE * (1 + (bend / _BEND_RANGE).clip(-0.99, 0.99))).astype(int)
            events += [(i * STEP_S, 0, synth.pitchbend, (w,)) for i, w in enumerate(wheel.tolist())]
        events.append((duration_s, 2, synth.notes_off, ()))
        blocks, done = [], round(first_s * self.rate_hz)
        for time_s, _, action, values in sorted(events, key=lambda event: event[:2]):
            due = round(min(time_s, duration_s) * self.rate_hz) - done
            if due > 0:
                blocks.append(np.frombuffer(synth.generate_simple(due), np.float32))
                done += due
            action(0, *values)
        stereo = np.concatenate(blocks)[-2 * round(duration_s * self.rate_hz) :]
        return (stereo[0::2] + stereo[1::2]) / 2


def require_soundfonts(paths: Sequence[Path] | None) -> Sequence[Path]:
    """`paths`, or else Debian's two, once they are known to exist."""
    for path in paths or DEBIAN_SOUNDFONTS:
        if not path.is_file():
            raise MSTError(
                f"The soundfont {path} does not exist; install Debian's fluid-soundfont-gm and "
                "musescore-general-soundfont-small, or name one with --soundfont."
            )
    return paths or DEBIAN_SOUNDFONTS


def load_soundfonts(paths: Sequence[Path] | None) -> list[Soundfont]:
    """Load the soundfonts at the hearing's sample rate."""
    return [Soundfont(path, RATE_HZ) for path in require_soundfonts(paths)]


class Rendering(NamedTuple):
    wave: np.ndarray  # mono and dry, at unit level
    song: Song  # without any part that the soundfont could not play
    wavering: set[int]  # the parts whose pitch moves


def render(song: Song, font: Soundfont, rng: Random) -> Rendering:
    """A mix with a random balance. Some single lines waver, and some tunes are sung."""
    mix = np.zeros(round(song.duration_s * font.rate_hz), np.float32)
    parts = {part: [n for n in song.notes if n.part == part] for part in sorted(song.programs)}
    programs, played, wavering = dict(song.programs), [], set()
    is_solo = len({programs[part] for part in parts if parts[part] and part != Part.DRUMS}) == 1
    own_stretch, others = rng.choice((0, 0, -2, 2)), sum(part >= Part.OTHERS for part in parts)
    has_even_touch = is_solo and not parts.get(Part.DRUMS) and bool(parts.get(Part.CHORDS))
    has_even_touch &= rng.random() < 0.6
    for part, notes in parts.items():
        if not notes:
            continue
        is_line = part != Part.DRUMS and all(a.end_s < b.start_s + 0.08 for a, b in pairwise(notes))
        may_sing = part == Part.LEAD and is_line and 36 < notes[0].pitch < 86 and not has_even_touch
        if may_sing and (rng.random() < 0.4 or programs[part] == SINGER):
            pitch = expression(notes, song.duration_s, rng, rng.uniform(0.25, 1.1))
            stem, programs[part] = sing(notes, pitch, len(mix), font.rate_hz, rng), SINGER
            wavering.add(part)
        else:
            bend = None
            if is_line and programs[part] >= 21 and not has_even_touch and rng.random() < 0.5:
                bend = _bend(notes, expression(notes, song.duration_s, rng, rng.uniform(0.1, 0.6)))
                wavering.add(part)
            stretch = own_stretch if is_solo else rng.choice((0, 0, 0, -4, -2, 2, 4))
            stem = font.play(notes, programs[part], song.duration_s, bend, stretch)
        if _level(stem) < 1e-4:
            continue
        played += notes
        level_db = rng.gauss(_LEVELS_DB.get(part, -3 - 0.7 * others), 2.7)
        brightness = rng.uniform(-0.7, 0.8) * (rng.random() < 0.5 and not is_solo)
        stem = np.r_[stem[0], stem[1:] - np.float32(brightness) * stem[:-1]]
        # One player's notes are often all about as loud, however many each part has.
        mix += stem * (
            10 ** (level_db / 50) if has_even_touch else 10 ** (level_db / 20) / _level(stem)
        )
    if not played:
        mix += _noise(len(mix), font.rate_hz, rng)
    song = replace(song, notes=sorted(played), programs=programs)
    return Rendering(mix / (mix.std() + 1e-6), song, wavering)


def _level(stem: np.ndarray) -> float:
    """The root mean square while it plays, so that a part of few notes is not turned up."""
    power = np.square(stem[: len(stem) // 2048 * 2048].reshape(-1, 2048)).mean(axis=1)
    return math.sqrt(power[power >= 0.03 * power.max()].mean())


def _bend(notes: list[PlayedNote], pitch: np.ndarray) -> np.ndarray:
    """`pitch` as a distance from the latest of `notes`."""
    latest = np.searchsorted([note.start_s for note in notes], np.arange(len(pitch)) * STEP_S)
    return (pitch - np.array([note.pitch for note in notes])[(latest - 1).clip(0)]).clip(-2, 2)


def _noise(samples: int, rate_hz: int, rng: Random) -> np.ndarray:
    """Hiss, wind or surf, crackle, or applause."""
    noise = np.random.default_rng(rng.getrandbits(32))
    wave, hz = noise.standard_normal(samples), np.fft.rfftfreq(samples, 1 / rate_hz) + 20
    if rng.random() < 0.5:
        claps = noise.random(samples) < 10 ** rng.uniform(1, 2.8) / rate_hz
        wave *= lfilter(
            [1], [1, -math.exp(-1 / rate_hz / rng.uniform(0.001, 0.012))], claps * wave**2
        )
        shape = 0.05 + np.exp(-(np.log2(hz / rng.uniform(700, 2500)) ** 2) / rng.uniform(0.7, 4))
    else:
        shape = hz ** -rng.choice((0, 0.5, 0.5, 1))
    swell = np.interp(np.linspace(0, 7, samples), range(8), noise.normal(0, rng.random() ** 2, 8))
    return np.fft.irfft(np.fft.rfft(wave) * shape / shape.max(), samples) * np.exp(swell)


def record(dry: Tensor, rate_hz: int) -> Tensor:
    """Put each of the unit-level waves (batch, samples) through its own room, desk and tape."""
    batch, samples = dry.shape

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(batch, 1, device=dry.device)

    time_s = torch.arange(2 * rate_hz, device=dry.device) / rate_hz
    room = torch.randn(batch, len(time_s), device=dry.device) * (time_s > 0.008)
    room *= 10 ** (-3 * time_s / uniform(0.25, 2.6))
    room *= 10 ** uniform(-1.8, 0.2) / room.norm(dim=1, keepdim=True)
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
    wet = wet + hiss / hiss.std(dim=1, keepdim=True) * 10 ** uniform(-4.5, -1.0)
    return torch.tanh(wet * 10 ** uniform(-1.8, -0.15))
