"""The fitted voices, looked up by instrument and pitch."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np
import soxr
import torch
from torch import Tensor

from ...features.spectrum import FRAME_RATE_HZ
from .layers import LOW_PITCH, PITCHES
from .palette import DRUMS, INSTRUMENTS
from .voices import SYNTH_RATE_HZ, Voice, amplitudes, synthesise

MAX_NOTE_FRAMES = 8 * FRAME_RATE_HZ
MAX_RELEASE_FRAMES = math.ceil(FRAME_RATE_HZ * max(i.release_s for i in INSTRUMENTS.values()))
_DRUM_S = 1.5


class Orchestra:
    """Plays single notes and drum hits, and says what they will look like on a pitch axis."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        fields: dict[str, dict[str, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
        for key, tensor in tensors.items():
            owner, which, field = key.split("/")
            fields[owner][which][field] = tensor
        self._voices = {
            owner: {which: Voice(**voice) for which, voice in voices.items()}
            for owner, voices in fields.items()
        }
        self._held = lru_cache(maxsize=96)(self._hold)
        self.outline = cache(self._outline)
        self.kit_outline = cache(self._kit_outline)

    def note(self, instrument: str, pitch: int, tuning: float, duration_s: float) -> np.ndarray:
        """`pitch`, moved into the instrument's range and held for at least `duration_s`."""
        anchor, semitones = self._nearest(instrument, pitch)
        speed = 2 ** ((semitones + tuning) / 12)
        needed_s = duration_s * speed + 0.01
        # Rounding the length up lets most notes share one synthesis.
        wave = self._held(
            instrument, anchor, 1.5 * 2 ** max(0, math.ceil(math.log2(needed_s / 1.5)))
        )
        wave = wave[: math.ceil(needed_s * SYNTH_RATE_HZ)]
        return soxr.resample(wave, SYNTH_RATE_HZ * speed, SYNTH_RATE_HZ, "LQ")

    def hit(self, kit: str, drum: str) -> np.ndarray:
        wave = self._held(kit, drum, _DRUM_S)
        return wave * np.linspace(4, 0, len(wave), dtype=np.float32).clip(max=1)

    def _hold(self, owner: str, which: str, duration_s: float) -> np.ndarray:
        return synthesise(self._voices[owner][which], duration_s).numpy()

    def _nearest(self, instrument: str, pitch: int) -> tuple[str, int]:
        """The voice to play `pitch` with, and how many semitones to raise it."""
        _, low, high, _ = INSTRUMENTS[instrument]
        pitch += 12 * (
            max(0, math.ceil((low - pitch) / 12)) - max(0, math.ceil((pitch - high) / 12))
        )
        anchor = min(self._voices[instrument], key=lambda anchor: abs(int(anchor) - pitch))
        return anchor, pitch - int(anchor)

    def _outline(self, instrument: str) -> tuple[Tensor, Tensor]:
        """For each pitch: the share of its power at each semitone, and its power at each age.

        Shapes (semitones, pitches) and (pitches, frames).
        """
        age_s = (torch.arange(MAX_NOTE_FRAMES + MAX_RELEASE_FRAMES) + 0.5) / FRAME_RATE_HZ
        voices = self._voices[instrument]
        powers = {anchor: amplitudes(voice, age_s)[0].square() for anchor, voice in voices.items()}
        spectra, envelopes = [], []
        for pitch in range(LOW_PITCH, LOW_PITCH + PITCHES):
            anchor, semitones = self._nearest(instrument, pitch)
            partials = 69 + 12 * torch.log2(voices[anchor].hertz / 440) + semitones - LOW_PITCH
            distance = (torch.arange(PITCHES)[:, None] - partials).abs()
            early = powers[anchor][:, : FRAME_RATE_HZ // 2].mean(dim=1)
            spectra.append((1.5 - 2 * distance).clamp(0, 1) ** 2 @ (early / early.sum()))
            envelopes.append(powers[anchor].sum(dim=0))
        return torch.stack(spectra, dim=1), torch.stack(envelopes)

    def _kit_outline(self, kit: str) -> Tensor:
        """(semitones, drums): each hit's power at each semitone, as if it all fell in one frame."""
        hits = torch.stack([torch.from_numpy(self.hit(kit, drum)) for drum in DRUMS])
        size = 2 * SYNTH_RATE_HZ
        power = torch.fft.rfft(hits, size).abs().square() * (
            4 * FRAME_RATE_HZ / size / SYNTH_RATE_HZ
        )
        pitches = 69 + 12 * torch.log2(torch.arange(1, power.shape[1]) / 2 / 440) - LOW_PITCH
        # Noise fills all three of a semitone's bins, whose magnitudes add; a partial fills two.
        return (
            1.5 * ((torch.arange(PITCHES)[:, None] - pitches).abs() < 0.5).float() @ power[:, 1:].T
        )
