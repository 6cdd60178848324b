"""Gradients through networks that the host loads, casts and offloads for inference."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.overrides import TorchFunctionMode

from ...mst_core.training.adapter.frozen import Frozen


def float32_copy(module: nn.Module, device: torch.device) -> nn.Module:
    """`module` without its encoder, with ordinary weights of its own that the host never moves.

    Autograd refuses weights that a node loaded, and half precision loses small gradients.
    """

    def own(tensor: Tensor) -> Tensor:
        dtype = torch.float32 if tensor.is_floating_point() else None
        return tensor.detach().to(device, dtype, copy=True)

    # Layers with weight normalisation refuse `copy.copy`.
    twin = object.__new__(type(module))
    state = vars(twin)
    state.update(vars(module))
    state.pop("_v", None)  # with it, a layer reads its weights from the host's dynamic VRAM
    for kind in ("_parameters", "_buffers"):
        state[kind] = {name: None if x is None else own(x) for name, x in state[kind].items()}
    state["_modules"] = {
        name: None if part is None or name == "encoder" else float32_copy(part, device)
        for name, part in module._modules.items()
    }
    return twin


class AlwaysRecording(TorchFunctionMode):
    """Inside it, `no_grad` has no effect. Stable Audio 3's decoder ends with one."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        with torch.enable_grad():
            return func(*args, **(kwargs or {}))


@contextmanager
def recomputing(network: nn.Module) -> Iterator[None]:
    """Inside it, a layer whose weights are streamed in saves only its input for the backward pass.

    With dynamic VRAM or offloading, the host lends a layer its weights for one call, in memory
    that the next layer may overwrite. So the backward pass calls the layer again.
    """
    streamed = [
        (layer, vars(layer).get("forward"))
        for layer in network.modules()
        if getattr(layer, "comfy_cast_weights", False) or getattr(layer, "weight_function", None)
    ]
    for layer, _ in streamed:
        layer.forward = partial(_call, layer.forward)
    try:
        yield
    finally:
        for layer, own in streamed:
            del layer.forward
            if own is not None:
                layer.forward = own


def _call(forward: Callable[..., Tensor], x: Tensor, *rest: Any, **options: Any) -> Tensor:
    if x.grad_fn is None:
        return forward(x, *rest, **options)
    return _Recomputed.apply(x, lambda given: forward(given, *rest, **options))


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Callable[[Tensor], Tensor]) -> Tensor:
        ctx.save_for_backward(x)
        ctx.layer = layer
        return layer(x.detach()).detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The host takes the weights back as the call ends, so this one layer's are copied.
        with torch.enable_grad(), saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t):
            x = ctx.saved_tensors[0].detach().requires_grad_()
            given = x.view_as(x)  # `Frozen` takes a leaf for a constant
            with Frozen():
                y = ctx.layer(given)
        return torch.autograd.grad(y, x, gradient)[0], None
