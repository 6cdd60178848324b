"""What counts as audio that can be worked on."""

import torch

from ..errors import MSTError
from ..types import Audio

MAX_MINUTES = 60
MAX_SECONDS = 60 * MAX_MINUTES + 1  # lossy formats add a little
MAX_SAMPLES = 10**9  # over all channels; an hour of stereo at 96 kHz has 0.7 of that
MIN_SECONDS = 0.1
MAX_CHANNELS = 8
RATES_HZ = (4_000, 384_000)


def require_shape(name: str, channels: int, sample_rate: int, duration_s: float) -> None:
    """Refuse what is too large. `name` starts the sentence."""
    if duration_s > MAX_SECONDS:
        raise MSTError(f"{name} is longer than the limit of {MAX_MINUTES} minutes; split it first.")
    if not 1 <= channels <= MAX_CHANNELS:
        raise MSTError(
            f"{name} has {channels} channels, but 1 to {MAX_CHANNELS} are supported; mix it down to stereo."
        )
    if not RATES_HZ[0] <= sample_rate <= RATES_HZ[1]:
        raise MSTError(
            f"{name} has a sample rate of {sample_rate} Hz, outside {RATES_HZ[0]} to "
            f"{RATES_HZ[1]}; resample it."
        )
    if channels * sample_rate * duration_s > MAX_SAMPLES:
        raise MSTError(
            f"{name} holds more than the limit of {MAX_SAMPLES:,} samples over its "
            f"{channels} channels; split it first."
        )


def require_audio(audio: Audio, name: str) -> None:
    """Refuse audio that is malformed, too large or too short."""
    wave = audio.waveform
    if not isinstance(wave, torch.Tensor) or (wave.ndim, wave.dtype, wave.is_cpu) != (
        2,
        torch.float32,
        True,
    ):
        raise MSTError(f"{name} must be a float32 CPU tensor of shape (channels, samples).")
    require_shape(name, len(wave), audio.sample_rate, wave.shape[1] / max(1, audio.sample_rate))
    if audio.duration_s < MIN_SECONDS:
        raise MSTError(
            f"{name} lasts {audio.duration_s:.3f} s, but at least {MIN_SECONDS} s is needed; "
            "choose a longer clip."
        )
    if not torch.stack(wave.aminmax()).isfinite().all():
        raise MSTError(
            f"{name} holds samples that are not numbers (NaN or infinity); export it again."
        )
