"""Words as vectors, from a small pretrained sentence encoder."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ..weights import pretrained, pretrained_tokenizer

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXT_WIDTH = 384
_MAX_TOKENS = 256  # what the model was trained to read


@cache
def _encoder(device: str) -> tuple[Any, Any]:
    from transformers import BertModel

    model = pretrained(BertModel, TEXT_MODEL)
    return pretrained_tokenizer(TEXT_MODEL, model), model.to(device)


@torch.no_grad()
def embed_tokens(texts: Sequence[str], device: str = "cpu") -> tuple[Tensor, Tensor]:
    """(texts, tokens, TEXT_WIDTH), and a mask that is true at the padding."""
    tokenizer, model = _encoder(device)
    inputs = tokenizer(
        list(texts), padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
    ).to(device)
    return model(**inputs).last_hidden_state, inputs["attention_mask"] == 0


def embed_sentences(texts: Sequence[str]) -> Tensor:
    """(texts, TEXT_WIDTH), of unit length."""
    tokens, padding = embed_tokens(texts)
    return torch.nn.functional.normalize((tokens * ~padding[..., None]).sum(dim=1), dim=-1)
