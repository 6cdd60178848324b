"""Half precision where it is quick and safe: bfloat16, in wide layers alone.

Those do nearly all the arithmetic. What a network takes and gives, its norms and its running sums
stay in float32, as 8 bits would be heard in a mel or a wave. float16 could overflow.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .mapping import let_go

_WIDE = 128  # channels, in and out
_CONVOLUTIONS = (functional.conv1d, functional.conv2d, functional.conv_transpose2d)


class Linear(nn.Linear):
    """A linear layer that casts its input to its weight's precision."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.to(self.weight.dtype))


def narrow_linears(network: nn.Module, dtype: torch.dtype) -> None:
    """Store each wide `Linear` as `dtype`."""
    for layer in network.modules():
        if isinstance(layer, Linear) and _is_wide(layer.weight) and layer.weight.dtype != dtype:
            mapped = layer.weight.detach()
            layer.to(dtype)
            let_go(mapped)


class Convolving(TorchFunctionMode):
    """Inside it, wide convolutions work in `dtype`. Their weights stay as they are."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func not in _CONVOLUTIONS or not _is_wide(args[1]):
            return func(*args, **(kwargs or {}))
        narrowed = (value.to(self._dtype) if torch.is_tensor(value) else value for value in args)
        return func(*narrowed, **(kwargs or {})).float()


def _is_wide(weight: Tensor) -> bool:
    return min(weight.shape[:2]) >= _WIDE
