"""How well a picture suits a text, with nothing trained. It knows nobody's taste."""

import torch
from torch import Tensor

from ...features.text import embed_sentences

# The two ends of each quality that `looks` measures, in its order.
_POLES = (
    ("bright, sunlit, light, cheerful", "dark, night, shadowy, gloomy"),
    ("warm red, orange, yellow and golden colours", "cold blue, teal and silver colours"),
    ("vivid, saturated, colourful", "muted, grey, monochrome"),
    ("green colours", "pink and purple colours"),
    ("busy, detailed, turbulent, rough", "smooth, calm, empty, soft"),
)


def looks(picture: Tensor) -> Tensor:
    """Where a (3, height, width) picture lies between each pair of `_POLES`, in -1..1."""
    rgb = torch.nn.functional.adaptive_avg_pool2d(picture, 128)
    red, green, blue = rgb.mean(dim=(1, 2))
    luma = rgb.mean(0)
    detail = luma.diff(dim=0).abs().mean() + luma.diff(dim=1).abs().mean()
    colourful = (rgb.amax(0) - rgb.amin(0)).mean()
    # The offsets and gains put an ordinary photograph near 0, and a striking one near an end.
    raw = [
        4 * (luma.mean() - 0.45),
        4 * (red - blue),
        4 * (colourful - 0.2),
        6 * (green - (red + blue) / 2),
        20 * (detail - 0.04),
    ]
    return torch.stack(raw).tanh()


def look_match(text: Tensor, pictures: Tensor) -> Tensor:
    """(pictures,): their `looks`, weighed by how far the embedded `text` leans to each end."""
    poles = embed_sentences([end for ends in _POLES for end in ends]) @ text
    return pictures @ (poles[0::2] - poles[1::2]) / 2
