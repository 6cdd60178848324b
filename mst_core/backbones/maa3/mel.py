"""The log-mel spectrogram that the VAE reads and the vocoder plays."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..codec.mel import MelScale

SAMPLE_RATE_HZ = 16_000
MEL_HOP = 256
MEL_BANDS = 80
_FFT_SIZE = 1024
MEL_SCALE = MelScale(SAMPLE_RATE_HZ, _FFT_SIZE, MEL_HOP, MEL_BANDS, 0, 8000)


@cache
def filterbank() -> np.ndarray:
    return MEL_SCALE.filters()


def log_mel(wave: Tensor) -> Tensor:
    """(batch, samples) -> (batch, MEL_BANDS, samples // MEL_HOP), in log10; silence is -5."""
    edge = (_FFT_SIZE - MEL_HOP) // 2
    padded = functional.pad(wave.clamp(-1, 1), (edge, edge), mode="reflect")
    window = torch.hann_window(_FFT_SIZE, device=wave.device)
    bins = torch.stft(padded, _FFT_SIZE, MEL_HOP, window=window, center=False, return_complex=True)
    magnitude = (bins.real.square() + bins.imag.square() + 1e-9).sqrt()
    return (wave.new_tensor(filterbank()) @ magnitude).clamp(min=1e-5).log10()
