"""PANNs' CNN14 at 16 kHz (Kong et al., 2020), the model behind FD: 2048 values for a clip.

The layers are named as in the authors' `Cnn14_16k_mAP=0.438.pth`.
"""

from functools import cache
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..audio.conform import mono
from ..errors import MSTError, bare_name
from ..features.spectrum import mel_filters
from ..types import Audio
from .checkpoints import filled, read_tensors

_FILE = "PANNs' Cnn14_16k_mAP=0.438.pth"
_RATE_HZ, _WINDOW, _HOP, _BANDS = 16_000, 512, 160, 64
_WIDTHS = (1, 64, 128, 256, 512, 1024, 2048)
_TAGS = 527
_STRIDE = 32  # frames that the five poolings make into one
_CHUNK_FRAMES, _HALO_FRAMES = 3072, 128  # the halo outlasts what the convolutions reach


def log_mel(wave: Tensor) -> Tensor:
    """(samples,) at 16 kHz -> (frames, 64) in dB, centred by reflection."""
    frames = functional.pad(wave[None], (_WINDOW // 2,) * 2, "reflect")[0].unfold(0, _WINDOW, _HOP)
    window = torch.hann_window(_WINDOW)
    parts = (torch.fft.rfft(part * window).abs().square() for part in frames.split(_CHUNK_FRAMES))
    return 10 * torch.cat([power @ _bands().T for power in parts]).clamp(min=1e-10).log10()


@cache
def _bands() -> Tensor:
    return mel_filters(_RATE_HZ, _WINDOW, _BANDS, 50, 8000)


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(before, after, 3, padding=1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)

    def forward(self, maps: Tensor) -> Tensor:
        return self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_())).relu_()


class Cnn14(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bn0 = nn.BatchNorm1d(_BANDS)
        self._blocks = [_Block(*widths) for widths in pairwise(_WIDTHS)]
        for number, block in enumerate(self._blocks, start=1):
            self.add_module(f"conv_block{number}", block)
        self.fc1 = nn.Linear(_WIDTHS[-1], _WIDTHS[-1])
        self.fc_audioset = nn.Linear(_WIDTHS[-1], _TAGS)  # from an embedding to logits, for KL

    def forward(self, audio: Audio) -> Tensor:
        """(1, 2048), or no row for a clip under 0.31 s."""
        levels, parts = self.bn0(log_mel(mono(audio, _RATE_HZ))), []
        if len(levels) < _STRIDE:
            return torch.empty(0, _WIDTHS[-1])
        for start in range(0, len(levels), _CHUNK_FRAMES):  # an hour at once would take 12 GB
            first = max(0, start - _HALO_FRAMES)
            steps = self._steps(levels[first : start + _CHUNK_FRAMES + _HALO_FRAMES])
            parts.append(steps[(start - first) // _STRIDE :][: _CHUNK_FRAMES // _STRIDE])
        steps = torch.cat(parts)
        return self.fc1(steps.amax(dim=0) + steps.mean(dim=0)).relu()[None]

    def _steps(self, levels: Tensor) -> Tensor:
        """(frames, 64) -> (frames // 32, 2048)."""
        maps = levels[None, None]
        for block in self._blocks[:-1]:
            maps = functional.avg_pool2d(block(maps), 2)
        return self._blocks[-1](maps)[0].mean(dim=2).T


def load_cnn14(path: Path) -> Cnn14:
    tensors = read_tensors(path)
    # The 8 and 32 kHz models have the same layers, and only their front end tells them apart.
    bands = tensors.get("logmel_extractor.melW")
    if bands is not None and len(bands) != _WINDOW // 2 + 1:
        raise MSTError(
            f"{bare_name(path)} is a CNN14 for another sample rate than 16 kHz; use {_FILE}."
        )
    return filled(Cnn14, tensors, path, _FILE)
