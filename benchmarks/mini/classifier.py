"""The judge of style. It shares no weights and no tunes with the model that it judges."""

import torch
from torch import Tensor, nn

from mst_core.backbones.codec.mel import MelScale

from .music import RATE_HZ, STYLES
from .vae import spectrogram

_BANDS, _WIDTH = 64, 96
_FILTERS = torch.from_numpy(MelScale(RATE_HZ, 1024, 256, _BANDS, 40, 5300).filters()[:, :-1])


def mel_db(waves: Tensor) -> Tensor:
    """(clips, samples) -> (clips, bands, frames), from 50 dB under each clip's mean power up."""
    power = _FILTERS.to(waves.device) @ spectrogram(waves).pow(4).mT
    return 10 * (power / (power.mean(dim=(1, 2), keepdim=True) + 1e-20) + 1e-5).log10()


class StyleClassifier(nn.Module):
    """`mel_db` -> logits of `STYLES`.

    It learns from blends, so a probability reads as the share of the music that is in that style.
    The tune's instrument counts for half of it, and the backing for the other half.
    """

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (_BANDS, _WIDTH, _WIDTH, _WIDTH):
            layers += [nn.Conv1d(channels, _WIDTH, 5, 2, 2), nn.GELU()]
        self.layers, self.head = nn.Sequential(*layers), nn.Linear(_WIDTH, len(STYLES))

    def forward(self, bands_db: Tensor) -> Tensor:
        return self.head(self.layers(bands_db / 12 + 1.5).mean(dim=-1)).float()
