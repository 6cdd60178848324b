"""The attention of each of the host's models: where an adapter joins it, and where its values are."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.hooks import RemovableHandle

from ...mst_core.backbones.adapter.mount import between
from ...mst_core.backbones.codec.value_hooks import value_hooks
from ...mst_core.errors import MSTError
from ...mst_core.types import AttentionSites, Read, ValueHook
from .families import ACE_STEP, ACE_STEP_15, STABLE_AUDIO, identify

_VALUE_LAYERS = {
    ACE_STEP: lambda network: [block.attn.to_v for block in network.transformer_blocks],
    ACE_STEP_15: lambda network: [block.self_attn.v_proj for block in network.decoder.layers],
    STABLE_AUDIO: lambda network: [block.self_attn.to_qkv for block in network.transformer.layers],
}


def can_tap(model: Any) -> bool:
    return identify(model) in _VALUE_LAYERS


def tap_host(model: Any, tap: ValueHook) -> AbstractContextManager[None]:
    """Hook one call of the host, so that `tap` is given one row of each layer's values.

    The host runs a conditioning's entries as batch rows or one after another, as their shapes and
    the free memory allow. So the first stands for all, and what takes its place does for all.
    """
    swaps: dict[str, Tensor | None] = {}

    def once(name: str, values: Tensor) -> Tensor:
        if name not in swaps:
            used = tap(name, first := values[:1])
            swaps[name] = None if used is first else used
        swap = swaps[name]
        return values if swap is None else swap.expand_as(values).contiguous()

    family = identify(model)
    layers = _VALUE_LAYERS[family](model.model.diffusion_model)
    return value_hooks(layers, once, fused=family is STABLE_AUDIO)


def mount_host(model: Any) -> AttentionSites:
    """The host model's attention sites. They are only hooked, so it still casts and offloads them."""
    family, network = identify(model), model.model.diffusion_model
    rotate = None
    if family is ACE_STEP:
        layers = [block.cross_attn for block in network.transformer_blocks]
        rotate = partial(_rotate_as_ace, layers[0].processor, network.rope_theta)
        sites = [partial(_rotating, layer, rotate) for layer in layers]
        heads, width = layers[0].heads, layers[0].to_q.out_features
    elif family is ACE_STEP_15:
        layers = [block.cross_attn for block in network.decoder.layers]
        sites = [partial(between, layer.q_norm, layer.o_proj) for layer in layers]
        heads, width = layers[0].num_heads, layers[0].q_proj.out_features
    elif family is STABLE_AUDIO:
        layers = [block.cross_attn for block in network.transformer.layers]
        sites = [partial(between, layer.to_q, layer.to_out) for layer in layers]
        heads, width = layers[0].num_heads, layers[0].to_q.out_features
    else:
        raise MSTError(
            f"{family.name} cannot take a cross-adapter; use ACE-Step or Stable Audio Open."
        )
    return AttentionSites(
        family.name, sites, heads, width // heads, family.text_width or width, rotate
    )


def _rotating(layer: Any, rotate: Any, read: Read) -> Iterator[RemovableHandle]:
    """ACE-Step 1 rotates its queries where no hook reaches, so that is done again."""

    def rotated(queries: Tensor) -> Tensor:
        positions = torch.arange(queries.shape[1], device=queries.device)
        return read(rotate(queries.unflatten(-1, (layer.heads, -1)), positions))

    return between(layer.to_q, layer.to_out[0], rotated)


def _rotate_as_ace(processor: Any, base: float, heads: Tensor, positions: Tensor) -> Tensor:
    size = heads.shape[-1]
    rates = base ** -(torch.arange(0, size, 2, device=positions.device) / size)
    angles = (positions[:, None] * rates).repeat(1, 2)
    turned = processor.apply_rotary_emb(heads.transpose(1, 2), (angles.cos(), angles.sin()))
    return turned.transpose(1, 2)
