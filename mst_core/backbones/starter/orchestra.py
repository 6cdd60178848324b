"""The fitted voices, looked up by instrument and pitch."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import soxr
import torch
from torch import Tensor

from ...leadsheet import CURVE_STEP_S, Track
from ...weights import load_weights
from .amplifier import AMPS
from .palette import KIT, SUSTAINING
from .players import Drummer, Guitarist, VoicePlayer, attack_level, treble_of
from .sounds import Performer
from .voices import KNOTS_S, SYNTH_RATE_HZ, Voice, amplitudes, synthesise

_PLUCKED_BASSES = ("upright bass", "electric bass", "picked bass")
_DIED_AWAY = 1e-5  # of a drum's greatest power
_TAKE_CENTS = (0, 11, -9)  # no two strokes leave a drum at quite the same pitch
_DRUM_TREBLE_HZ = 3000
_LONGEST_KEPT_S = 12.0  # a longer synthesis is too rare to be worth its memory


class _Held:
    """One voice, held. Only as much of it is made as has been asked for."""

    def __init__(self, voice: Voice, dies: bool) -> None:
        self._voice, self._dies, self._wave = voice, dies, np.zeros(0, np.float32)

    def first(self, needed_s: float) -> np.ndarray:
        wave = self._wave
        if len(wave) < needed_s * SYNTH_RATE_HZ:
            wave = synthesise(self._voice, needed_s, self._dies).numpy()
            self._wave = wave if needed_s <= _LONGEST_KEPT_S else self._wave
        return wave[: math.ceil(needed_s * SYNTH_RATE_HZ)]


class Orchestra:
    """Plays single notes and drum hits."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        fields: dict[str, dict[str, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
        for key, tensor in tensors.items():
            owner, which, field = key.split("/")
            fields[owner][which][field] = tensor
        self._voices = {
            owner: {which: Voice(**voice) for which, voice in voices.items()}
            for owner, voices in fields.items()
        }
        self._held = lru_cache(maxsize=64)(self._hold)
        self.hit_rows = lru_cache(maxsize=96)(self._hit_rows)

    def player(self, track: Track, tuning: float, rate: int) -> Performer:
        if track.part == "drums":
            return Drummer(self, track, rate)
        return (Guitarist if track.instrument in AMPS else VoicePlayer)(self, track, tuning, rate)

    def note(
        self,
        instrument: str,
        pitch: int,
        tuning: float,
        duration_s: float,
        rate_hz: int = SYNTH_RATE_HZ,
    ) -> np.ndarray:
        """`pitch`, even outside the instrument's range, held for at least `duration_s`."""
        anchor, semitones = self._nearest(instrument, pitch)
        speed = 2 ** ((semitones + tuning) / 12)
        wave = self._held(instrument, anchor).first(duration_s * speed + 0.01)
        return soxr.resample(wave, SYNTH_RATE_HZ * speed, rate_hz, "LQ")

    def bent(
        self,
        instrument: str,
        pitch: int,
        tuning: float,
        samples: int,
        curve: Sequence[float],
        rate: int,
    ) -> np.ndarray:
        """`samples` of `note`, read faster and slower so that it follows a `Note.curve`."""
        knots = np.arange(len(curve)) * (CURVE_STEP_S * rate)
        speeds = np.interp(np.arange(samples), knots, np.exp2(np.array(curve) / 12))
        read = speeds.cumsum() - speeds[0]
        # At twice the rate, a straight line between samples is close enough.
        wave = self.note(instrument, pitch, tuning, read[-1] / rate, 2 * rate)
        return np.interp(2 * read, np.arange(len(wave)), wave).astype(np.float32)

    def hit(self, kit: str, drum: str, take: int = 0, rate: int = SYNTH_RATE_HZ) -> np.ndarray:
        """One of `ROUND_ROBIN` takes of a drum, until it has died away."""
        voice = self._drum(kit, drum)
        power = torch.cat(amplitudes(voice, KNOTS_S)).square().sum(dim=0)
        rings_s = float(KNOTS_S[power > _DIED_AWAY * power.max()][-1]) + 0.02
        wave = synthesise(voice, rings_s, take=take).numpy()[: round(rings_s * SYNTH_RATE_HZ)]
        wave *= np.linspace(4, 0, len(wave), dtype=np.float32).clip(max=1)
        wave /= attack_level(wave[None], SYNTH_RATE_HZ)  # or a take's noise would decide it
        speed = 2 ** (_TAKE_CENTS[take] / 1200)
        return soxr.resample(wave, SYNTH_RATE_HZ * speed, rate)

    def _hit_rows(self, kit: str, drum: str, take: int, rate: int) -> np.ndarray:
        """(2, samples): a `hit`, and its treble."""
        wave = self.hit(kit, drum, take, rate)
        return np.stack([wave, treble_of(wave, rate, _DRUM_TREBLE_HZ)])

    def _drum(self, kit: str, drum: str) -> Voice:
        """A kit holds only the drums that differ from the standard one's."""
        voices = self._voices["standard"] | self._voices.get(kit, {})
        while drum not in voices:
            drum = KIT[drum].stand_in or "snare"
        return voices[drum]

    def _hold(self, instrument: str, anchor: str) -> _Held:
        dies = instrument not in SUSTAINING or instrument in _PLUCKED_BASSES
        return _Held(self._voices[instrument][anchor], dies)

    def _nearest(self, instrument: str, pitch: int) -> tuple[str, int]:
        """The voice to play `pitch` with, and how many semitones to raise it."""
        anchor = min(self._voices[instrument], key=lambda anchor: abs(int(anchor) - pitch))
        return anchor, pitch - int(anchor)


@cache
def shipped_orchestra() -> Orchestra:
    path = Path(__file__).with_name("weights") / "voices.safetensors"
    return Orchestra(load_weights(path, kind="starter voices", version=1))
