"""Preferences as the encoders see them. A picture is looked at once, and kept on disk."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from ...errors import MSTError
from ...features.picture import open_picture
from ...features.vision import pixels, read_texts, see
from ...painting.rewards.network import encoder_models
from ...types import OnStep
from ...weights import load_weights, save_weights
from .settings import RewardSettings
from .tables import Picture, Preference

_KIND, _VERSION = "picture-features", 1
_AT_ONCE = 16


class Seen:
    def __init__(
        self,
        pairs: Sequence[Preference],
        settings: RewardSettings,
        cache: Path,
        device: torch.device,
        on_step: OnStep,
    ) -> None:
        pictures = list(dict.fromkeys(p for pair in pairs for p in (pair.preferred, pair.other)))
        texts = list(dict.fromkeys(pair.text for pair in pairs))
        self._rows = {one: row for kind in (pictures, texts) for row, one in enumerate(kind)}
        self.features, self.meanings = _pictures(pictures, settings, cache, device, on_step)
        starts = range(0, len(texts), _AT_ONCE)
        self.texts = torch.cat(
            [read_texts(texts[i : i + _AT_ONCE], settings.encoder) for i in starts]
        )

    def rows(self, pairs: Sequence[Preference]) -> Tensor:
        """(pairs, 3): the row of each one's text, preferred picture and other picture."""
        return torch.tensor([[self._rows[one] for one in pair] for pair in pairs])

    def inputs(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What a reward model takes: every preferred picture, and then every other one."""
        pictures = rows[:, 1:].T.flatten()
        return self.texts[rows[:, 0].repeat(2)], self.features[pictures], self.meanings[pictures]


@torch.no_grad()
def _pictures(
    pictures: Sequence[Picture],
    settings: RewardSettings,
    cache: Path,
    device: torch.device,
    on_step: OnStep,
) -> tuple[Tensor, Tensor]:
    def path(picture: Picture) -> Path:
        key = repr((encoder_models(settings.encoder), settings.side, picture.digest))
        return cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"

    kept = {}
    for picture in pictures:
        with suppress(MSTError):  # missing or damaged, so it is made below
            kept[picture] = load_weights(path(picture), kind=_KIND, version=_VERSION)
    missing = [picture for picture in pictures if picture not in kept]
    for start in range(0, len(missing), _AT_ONCE):
        on_step(start, len(missing))
        batch = missing[start : start + _AT_ONCE]
        opened = [pixels(open_picture(one.path)).permute(2, 0, 1).to(device) for one in batch]
        seen = see(opened, settings.encoder, settings.side)
        for picture, features, meaning in zip(batch, *seen, strict=True):
            kept[picture] = {"features": features.cpu(), "meaning": meaning.cpu()}
            save_weights(kept[picture], path(picture), kind=_KIND, version=_VERSION)
    features, meanings = (
        torch.stack([kept[picture][name] for picture in pictures])
        for name in ("features", "meaning")
    )
    return features, meanings
