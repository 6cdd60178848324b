"""Words as vectors, from a small pretrained sentence encoder.

It is a plain BERT (Devlin et al., 2019), run here on its published weights: importing transformers
would take several times as long as a whole restyle.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import torch
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from ..weights import download_file, load_safetensors

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXT_WIDTH = 384
_LAYERS, _HEADS = 6, 12
_MAX_TOKENS = 256  # what the model was trained to read


@cache
def _encoder(device: str) -> tuple[Tokenizer, dict[str, Tensor]]:
    tokenizer = Tokenizer.from_file(str(download_file(TEXT_MODEL, "tokenizer.json")))
    tokenizer.enable_truncation(_MAX_TOKENS)
    tokenizer.enable_padding()
    path = download_file(TEXT_MODEL, "model.safetensors")
    weights = load_safetensors(path, prefixes=("embeddings.", "encoder."))
    return tokenizer, {name: tensor.to(device) for name, tensor in weights.items()}


@torch.no_grad()
def embed_tokens(texts: Sequence[str], device: str = "cpu") -> tuple[Tensor, Tensor]:
    """(texts, tokens, TEXT_WIDTH), and a mask that is true at the padding."""
    tokenizer, weights = _encoder(device)
    encodings = tokenizer.encode_batch(list(texts))
    ids = torch.tensor([encoding.ids for encoding in encodings], device=device)
    real = torch.tensor([encoding.attention_mask for encoding in encodings], device=device) == 1
    return _bert(weights, ids, real), ~real


def embed_sentences(texts: Sequence[str]) -> Tensor:
    """(texts, TEXT_WIDTH), of unit length."""
    tokens, padding = embed_tokens(texts)
    return functional.normalize((tokens * ~padding[..., None]).sum(dim=1), dim=-1)


def _bert(weights: Mapping[str, Tensor], ids: Tensor, real: Tensor) -> Tensor:
    def dense(name: str, x: Tensor) -> Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, (TEXT_WIDTH,), scale, shift, eps=1e-12)

    def residual(name: str, x: Tensor, change: Tensor) -> Tensor:
        return norm(name, x + dense(f"{name}.dense", change))

    words, kinds, places = (
        weights[f"embeddings.{table}_embeddings.weight"]
        for table in ("word", "token_type", "position")
    )
    x = norm("embeddings", words[ids] + kinds[0] + places[: ids.shape[1]])
    for layer in (f"encoder.layer.{index}" for index in range(_LAYERS)):
        query, key, value = (
            dense(f"{layer}.attention.self.{role}", x).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for role in ("query", "key", "value")
        )
        heads = functional.scaled_dot_product_attention(query, key, value, real[:, None, None])
        x = residual(f"{layer}.attention.output", x, heads.transpose(1, 2).flatten(2))
        x = residual(f"{layer}.output", x, functional.gelu(dense(f"{layer}.intermediate.dense", x)))
    return x
