"""The features of the preferences' texts and pictures. Those of a picture are cached on disk."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...cache import DiskCache, digest
from ...errors import MSTError
from ...features.picture import open_picture
from ...features.vision import pixels, read_texts, see
from ...painting.rewards.network import encoder_models
from ...types import OnStep
from ...weights import load_weights
from .settings import RewardSettings
from .tables import Picture, Preference

_VERSION = 1
_AT_ONCE = 16


class PairFeatures:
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
        batches = batched(texts, _AT_ONCE)
        self.texts = torch.cat([read_texts(batch, settings.encoder) for batch in batches])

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
    stored, models = DiskCache(cache), encoder_models(settings.encoder)
    keys = {one: digest(_VERSION, models, settings.side, one.digest) for one in pictures}
    kept: dict[Picture, Any] = {
        picture: stored.load(key)
        or _first_format(cache, digest(models, settings.side, picture.digest))
        for picture, key in keys.items()
    }
    missing = [picture for picture in pictures if kept[picture] is None]
    for start in range(0, len(missing), _AT_ONCE):
        on_step(start, len(missing))
        batch = missing[start : start + _AT_ONCE]
        opened = [pixels(open_picture(one.path)).permute(2, 0, 1).to(device) for one in batch]
        seen = see(opened, settings.encoder, settings.side)
        for picture, features, meaning in zip(batch, *seen, strict=True):
            kept[picture] = {"features": features.cpu().clone(), "meaning": meaning.cpu().clone()}
            stored.save(keys[picture], kept[picture])
    features, meanings = (
        torch.stack([kept[picture][name] for picture in pictures])
        for name in ("features", "meaning")
    )
    return features, meanings


def _first_format(cache: Path, key: str) -> dict[str, Tensor] | None:
    """The features that release 0.3.0 kept, under a key that names their encoders."""
    try:
        return load_weights(cache / f"{key}.safetensors", kind="picture-features", version=1)
    except MSTError:  # missing or damaged
        return None
