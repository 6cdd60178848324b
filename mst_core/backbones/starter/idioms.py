"""The head beside the director that chooses idioms, from the words and the director's traits."""

import torch
from torch import Tensor, nn

from .latent import IDIOM_SIZES, TRAIT_SIZES


class IdiomHead(nn.Module):
    """It reads the traits' probabilities, so it serves any director, and pictures too."""

    def __init__(self, text_width: int, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        self.text = nn.Sequential(nn.LayerNorm(text_width), nn.Linear(text_width, width), nn.GELU())
        self.no_text = nn.Parameter(torch.randn(1, 1, width))
        self.attention = nn.Linear(width, heads)
        self.out = nn.Sequential(
            nn.Linear(heads * width + sum(TRAIT_SIZES), 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, sum(IDIOM_SIZES)),
        )

    def forward(self, traits: Tensor, tokens: Tensor, padding: Tensor | None = None) -> Tensor:
        """Each option's log odds, (batch, options). The arguments are as the director's."""
        text = torch.cat([self.no_text.expand(len(tokens), -1, -1), self.text(tokens)], dim=1)
        scores = self.attention(text)
        if padding is not None:
            scores = scores.masked_fill(nn.functional.pad(padding, (1, 0))[..., None], -torch.inf)
        read = scores.softmax(dim=1).transpose(1, 2) @ text
        return self.out(torch.cat([read.flatten(1), 3 * traits], dim=1))
