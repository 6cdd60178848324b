"""VGGish (Hershey et al., 2017), the model behind FAD: 128 values for each 0.96 s.

As in today's FAD packages, there is no PCA and no final ReLU. The layers are named as in
torchvggish's `vggish-10086976.pth`.
"""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from ..audio.conform import mono
from ..types import Audio
from .checkpoints import filled, read_tensors

_RATE_HZ, _WINDOW, _HOP, _FFT_SIZE = 16_000, 400, 160, 512
_BANDS, _LOW_HZ, _HIGH_HZ = 64, 125.0, 7500.0
_PATCH_FRAMES, _BATCH = 96, 32


def log_mel(wave: Tensor) -> Tensor:
    """(samples,) at 16 kHz -> (frames, 64): ln(magnitude + 0.01) in HTK bands, not centred."""
    frames = wave.double().unfold(0, _WINDOW, _HOP) * torch.hann_window(_WINDOW).double()
    bins = _mels(torch.fft.rfftfreq(_FFT_SIZE, 1 / _RATE_HZ).double())
    low, high = _mels(torch.tensor([_LOW_HZ, _HIGH_HZ]).double())
    places = (bins - low) / (high - low) * (_BANDS + 1)
    bands = (1 - (places[:, None] - torch.arange(1, _BANDS + 1)).abs()).clamp(min=0)
    return (torch.fft.rfft(frames, _FFT_SIZE).abs() @ bands + 0.01).log().float()


def _mels(hz: Tensor) -> Tensor:
    return 1127 * torch.log1p(hz / 700)


class VGGish(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for widths in ((1, 64), (64, 128), (128, 256, 256), (256, 512, 512)):
            for before, after in pairwise(widths):
                layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers)
        self.embeddings = nn.Sequential(
            nn.Linear(6 * 4 * 512, 4096),
            nn.ReLU(),
            nn.Linear(4096, 4096),
            nn.ReLU(),
            nn.Linear(4096, 128),
        )

    def forward(self, audio: Audio) -> Tensor:
        """(patches, 128). A clip under 0.975 s has none."""
        wave, step = mono(audio, _RATE_HZ), _PATCH_FRAMES * _HOP
        count, rows = (len(wave) - _WINDOW + _HOP) // step, [torch.empty(0, 128)]
        for first in range(0, count, _BATCH):
            part = wave[first * step : min(count, first + _BATCH) * step + _WINDOW - _HOP]
            maps = self.features(log_mel(part).view(-1, 1, _PATCH_FRAMES, _BANDS))
            rows.append(self.embeddings(maps.movedim(1, -1).flatten(1)))  # TensorFlow's order
        return torch.cat(rows)


def load_vggish(path: Path) -> VGGish:
    return filled(VGGish, read_tensors(path), path, "VGGish's vggish-10086976.pth")
