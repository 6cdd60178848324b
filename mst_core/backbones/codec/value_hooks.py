"""Reaching a transformer's self-attention values, which RF-Edit (Wang et al., 2024) swaps."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from ...types import ValueHook
from ..hooks import hook_output


@contextmanager
def value_hooks(layers: Sequence[nn.Module], tap: ValueHook, fused: bool = False) -> Iterator[None]:
    """Pass what the later half of `layers` give through `tap`. There is one for each block.

    A `fused` layer gives queries, keys and values side by side.
    """

    def swap(name: str, _: nn.Module, __: object, output: Tensor) -> Tensor:
        if not fused:
            return tap(name, output)
        queries, keys, values = output.chunk(3, dim=-1)
        # A view would keep all three in memory for as long as the tap does the values.
        return torch.cat([queries, keys, tap(name, values.clone())], dim=-1)

    with ExitStack() as hooks:
        for index in range(len(layers) // 2, len(layers)):
            hooks.enter_context(hook_output(layers[index], partial(swap, f"block {index}")))
        yield
