"""A frozen text encoder that knows only the words of the styles and their instruments."""

import re

import torch
from torch import Tensor

from .music import STYLES

_TOKENS, _WIDTH = 16, 768
_NAMES = [*STYLES, "drums", *(name for band in STYLES.values() for name in sum(band[:3], ()))]
_WORDS = ["", *sorted(set(" ".join(_NAMES).split()))]
_VECTORS = torch.randn(len(_WORDS), _WIDTH, generator=torch.Generator().manual_seed(0))
_VECTORS[0] = 0


def word_ids(text: str) -> list[int]:
    """Of the words that it knows, each once, and then zeros."""
    words = dict.fromkeys(re.findall(r"[a-z]+", text.lower()))
    return ([_WORDS.index(word) for word in words if word in _WORDS] + [0] * _TOKENS)[:_TOKENS]


def embed(ids: Tensor) -> Tensor:
    """(prompts, tokens) -> (prompts, tokens, width). No words give zeros, ACE-Step's negative.

    As in a transformer, every token also carries something of the whole prompt.
    """
    words = _VECTORS.to(ids.device)[ids]
    count = ids.count_nonzero(dim=1).clamp(min=1)[:, None, None]
    return (words + words.sum(dim=1, keepdim=True) / count.sqrt()) / 2


class WordEncoder:
    """The two methods of ComfyUI's CLIP that a text node calls."""

    def tokenize(self, text: str, lyrics: str = "") -> Tensor:
        return torch.tensor([word_ids(text)])

    def encode_from_tokens_scheduled(self, ids: Tensor) -> list[list]:
        return [[embed(ids), {"conditioning_lyrics": torch.zeros(1, 1, dtype=torch.int64)}]]
