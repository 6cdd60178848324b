"""Text embeddings from MiniLM, a small pretrained sentence encoder.

It is a plain BERT, so torch's own layers run it. Importing Transformers would take longer than a
whole restyle of a short clip.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from ..weights import pretrained_files, without_weights

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXT_WIDTH = 384
_MAX_TOKENS = 256  # what the model was trained to read
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
# Each part of a layer: torch's name for it, and the checkpoint's.
_LAYER_NAMES = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


class _Bert(nn.Module):
    """BERT's encoder (Devlin et al., 2019), from a checkpoint in Transformers' format."""

    def __init__(self, config: Mapping, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        width, eps = config["hidden_size"], config["layer_norm_eps"]
        self.heads = config["num_attention_heads"]
        self.words, self.positions, self.segments = (
            nn.Parameter(weights[f"embeddings.{name}_embeddings.weight"])
            for name in ("word", "position", "token_type")
        )
        self.norm = nn.LayerNorm(width, eps)
        self.norm.load_state_dict(
            {kind: weights[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")}
        )
        build = partial(
            nn.TransformerEncoderLayer,
            width,
            self.heads,
            config["intermediate_size"],
            # Given GELU itself, torch uses a fused kernel that only approximates it on a GPU.
            activation=partial(functional.gelu, approximate="none"),
            layer_norm_eps=eps,
            batch_first=True,
        )
        self.layers = nn.ModuleList(
            without_weights(build) for _ in range(config["num_hidden_layers"])
        )
        for number, layer in enumerate(self.layers):
            layer.load_state_dict(_layer_state(weights, f"encoder.layer.{number}"), assign=True)

    def forward(self, ids: Tensor, padding: Tensor) -> Tensor:
        x = self.norm(self.words[ids] + self.segments[0] + self.positions[: ids.shape[1]])
        # As an attention mask, since torch imports SymPy to check a padding mask.
        ignored = x.new_zeros(padding.shape).masked_fill(padding, -torch.inf)
        mask = ignored.repeat_interleave(self.heads, dim=0)[:, None].expand(-1, ids.shape[1], -1)
        for layer in self.layers:
            x = layer(x, mask)
        return x


def _layer_state(weights: Mapping[str, Tensor], layer: str) -> dict[str, Tensor]:
    state = {}
    for kind in ("weight", "bias"):
        state[f"self_attn.in_proj_{kind}"] = torch.cat(
            [weights[f"{layer}.attention.self.{name}.{kind}"] for name in ("query", "key", "value")]
        )
        for ours, theirs in _LAYER_NAMES.items():
            state[f"{ours}.{kind}"] = weights[f"{layer}.{theirs}.{kind}"]
    return state


@cache
def _encoder(device: str) -> tuple[Tokenizer, _Bert]:
    with pretrained_files(TEXT_MODEL, _FILES) as (config, vocabulary, weights):
        model = _Bert(json.loads(config.read_bytes()), load_file(weights))
        tokenizer = Tokenizer.from_buffer(vocabulary.read_bytes())
    tokenizer.enable_truncation(_MAX_TOKENS)
    tokenizer.enable_padding()
    return tokenizer, model.eval().requires_grad_(False).to(device)


@torch.no_grad()
def embed_tokens(texts: Sequence[str], device: str = "cpu") -> tuple[Tensor, Tensor]:
    """(texts, tokens, TEXT_WIDTH), and a mask that is true at the padding."""
    tokenizer, model = _encoder(device)
    encoded = tokenizer.encode_batch(list(texts))
    ids = torch.tensor([text.ids for text in encoded], device=device)
    padding = torch.tensor([text.attention_mask for text in encoded], device=device) == 0
    return model(ids, padding), padding


def embed_sentences(texts: Sequence[str]) -> Tensor:
    """Sentence embeddings, (texts, TEXT_WIDTH), of unit length."""
    tokens, padding = embed_tokens(texts)
    return functional.normalize((tokens * ~padding[..., None]).sum(dim=1), dim=-1)
