"""The adapter's own layers: a picture's features to tokens, and each block's keys and values."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...types import AttentionSites


class AdapterLayout(NamedTuple):
    """What an adapter was made for. It is stored in the file's metadata."""

    backbone: str
    weights: str  # see `AttentionSites.weights`
    encoders: Mapping[str, str]  # clip, vit or both -> the model
    feature_widths: Mapping[str, int]
    tokens: int  # for each encoder
    token_width: int
    blocks: int
    width: int

    @classmethod
    def on(
        cls,
        mount: AttentionSites,
        encoders: Mapping[str, str],
        widths: Mapping[str, int],
        tokens: int,
    ) -> "AdapterLayout":
        sizes = mount.token_width, len(mount.sites), mount.heads * mount.head_size
        return cls(mount.backbone, mount.weights, encoders, widths, tokens, *sizes)

    @property
    def encoder(self) -> str:
        """The adapter's encoders, as the `encoder` option names them."""
        return "+".join(sorted(self.encoders))


class CrossAdapter(nn.Module):
    """Maps image features to keys and values. Values start at zero, so an untrained one adds nothing."""

    name = "in memory"  # as the user knows it
    is_shipped = False

    def __init__(self, layout: AdapterLayout) -> None:
        super().__init__()
        self.layout = layout
        self.project = nn.ModuleDict(
            {
                encoder: nn.Linear(width, layout.tokens * layout.token_width)
                for encoder, width in sorted(layout.feature_widths.items())
            }
        )
        self.norm = nn.LayerNorm(layout.token_width)
        self.keys, self.values = (
            nn.Linear(layout.token_width, layout.blocks * layout.width, bias=False)
            for _ in range(2)
        )
        nn.init.zeros_(self.values.weight)

    def forward(self, features: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Each encoder's (rows, width) -> keys and values, (blocks, rows, tokens, width).

        An encoder that is left out gives no tokens.
        """
        parts = [
            project(functional.layer_norm(features[name], features[name].shape[1:]))
            for name, project in self.project.items()
            if name in features
        ]
        tokens = self.norm(torch.cat(parts, dim=1).unflatten(1, (-1, self.layout.token_width)))
        keys, values = (
            layer(tokens).unflatten(2, (self.layout.blocks, -1)).movedim(2, 0)
            for layer in (self.keys, self.values)
        )
        return keys, values
