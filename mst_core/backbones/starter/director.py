"""The half of the flow that reads the prompt and decides the traits."""

import torch
from torch import Tensor, nn

from .latent import TRAIT_SIZES
from .palette import TRAITS


class Director(nn.Module):
    """One token a trait. The tokens attend to each other and, by cross-attention, to the text."""

    def __init__(self, text_width: int, width: int = 128) -> None:
        super().__init__()
        self.text = nn.Sequential(nn.LayerNorm(text_width), nn.Linear(text_width, width))
        self.no_text = nn.Parameter(torch.randn(1, 1, width))
        self.queries = nn.Parameter(torch.randn(len(TRAITS), width))
        self.options = nn.Parameter(torch.randn(sum(TRAIT_SIZES), width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(
                width, 4, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(3)
        )
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, sum(TRAIT_SIZES))
        membership = torch.block_diag(*(torch.ones(1, size) for size in TRAIT_SIZES))
        self.membership: Tensor
        self.register_buffer("membership", membership, persistent=False)

    def forward(self, evidence: Tensor, tokens: Tensor, padding: Tensor | None = None) -> Tensor:
        """Each option's log odds, (batch, options), before its own `evidence` is added.

        `evidence` is the log likelihood that the noisy latent gives each option. `tokens` is
        (batch, length, text_width), of any length from 0, and `padding` marks those to ignore.
        """
        text = torch.cat([self.no_text.expand(len(tokens), -1, -1), self.text(tokens)], dim=1)
        padding = None if padding is None else nn.functional.pad(padding, (1, 0), value=False)
        x = self.queries + (self.membership * softmax_by_trait(evidence)[:, None]) @ self.options
        for layer in self.layers:
            x = layer(x, text, memory_key_padding_mask=padding)
        return (self.out(self.norm(x)) * self.membership).sum(dim=1)


def softmax_by_trait(logits: Tensor) -> Tensor:
    """(..., options) -> the same shape, summing to 1 over each trait's options."""
    return torch.cat([trait.softmax(dim=-1) for trait in logits.split(TRAIT_SIZES, dim=-1)], dim=-1)
