"""Prompts as flan-t5-large encodes them."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from ...errors import MSTError, bare_name
from .mapping import passing
from .sizes import count

TOKENS = 77
_PAD, _END = 0, 1
_REMEMBERED = 32  # prompts, of 0.3 MB each


def read_tokenizer(path: Path) -> Tokenizer:
    """T5's tokenizer, set to give exactly `TOKENS` ids: the words, the end, and padding."""
    problem = f"{bare_name(path)} is not flan-t5-large's tokenizer; download it again."
    try:
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
    except Exception as error:  # the library raises nothing narrower
        raise MSTError(problem) from error
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS, pad_id=_PAD, pad_token="<pad>")
    if tokenizer.encode("").ids[:2] != [_END, _PAD]:
        raise MSTError(problem)
    return tokenizer


def t5_sized_for(weights: Mapping[str, Tensor]) -> Any:
    from transformers import T5Config, T5EncoderModel

    first = "encoder.block.0.layer."
    vocabulary, width = weights["shared.weight"].shape
    buckets, heads = weights[f"{first}0.SelfAttention.relative_attention_bias.weight"].shape
    sizes: dict[str, Any] = {
        "vocab_size": vocabulary,
        "d_model": width,
        "d_kv": len(weights[f"{first}0.SelfAttention.q.weight"]) // heads,
        "d_ff": len(weights[f"{first}1.DenseReluDense.wi_0.weight"]),
        "num_layers": count(weights, "encoder.block."),
        "num_heads": heads,
        "relative_attention_num_buckets": buckets,
        "feed_forward_proj": "gated-gelu",
    }
    return T5EncoderModel(T5Config(**sizes))


class TextEncoder:
    """The T5 encoder. It runs once a prompt, so it stays in its file, off the GPU and in float32."""

    def __init__(self, t5: Any, tokenizer: Tokenizer) -> None:
        self.t5, self.tokenizer = t5, tokenizer
        self._encode = lru_cache(_REMEMBERED)(partial(_encode, t5))

    def __call__(self, prompt: str) -> Tensor:
        """(1, TOKENS, width), on the CPU."""
        return self._encode(tuple(self.tokenizer.encode(" ".join(prompt.split())).ids)).clone()


@torch.no_grad()
def _encode(t5: Any, ids: tuple[int, ...]) -> Tensor:
    """Nothing is masked or cut: the model was trained to read the padding too."""
    with passing(t5):
        return t5(torch.tensor([ids])).last_hidden_state
