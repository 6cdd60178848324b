"""The director's attention: where an adapter joins it, and where RF-Edit finds its values."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.hooks import RemovableHandle

from ...types import AttentionSites, Read, ValueHook
from ..codec.backbone import fingerprint
from ..hooks import hook_input, hook_output
from .director import Director

MODEL_NAME = "the starter"


def mount_starter(director: Director) -> AttentionSites:
    layers: Any = director.layers
    first = layers[0].multihead_attn
    return AttentionSites(
        MODEL_NAME,
        [partial(_fused, layer.multihead_attn) for layer in layers],
        first.num_heads,
        first.head_dim,
        first.embed_dim,
        weights=fingerprint(director),
    )


@contextmanager
def tap_director(director: Director, tap: ValueHook) -> Iterator[None]:
    """Pass the values of the director's later layers through `tap`. The band has no attention."""

    def swap(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return *inputs[:2], tap(name, inputs[2])

    with ExitStack() as hooks:
        for name, layer in list(director.layers.named_children())[1:]:
            hooks.enter_context(hook_input(layer.get_submodule("self_attn"), partial(swap, name)))
        yield


def _fused(attention: nn.MultiheadAttention, read: Read) -> Iterator[RemovableHandle]:
    """Torch's attention never calls its query and output layers, so their weights are used."""
    width = attention.embed_dim

    def add(_: nn.Module, inputs: tuple[Tensor, ...], outputs: Any) -> tuple[Tensor, Any]:
        weight, bias = attention.in_proj_weight[:width], attention.in_proj_bias[:width]
        seen = read(functional.linear(inputs[0], weight, bias))
        return outputs[0] + torch.matmul(seen, attention.out_proj.weight.T), outputs[1]

    yield hook_output(attention, add)
