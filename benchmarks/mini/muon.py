"""Muon (Jordan et al., 2024), which trains small networks in far fewer steps than Adam.

Torch's own takes no convolutions, and works in bfloat16, which most processors only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95


class Muon(torch.optim.Optimizer):
    """Its steps are as large as AdamW's at the same `lr`. Weights of one shape step together."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            running = self.state[weights[0]].setdefault("running", torch.zeros_like(gradients))
            running.lerp_(gradients, 1 - _MOMENTUM)
            moves = _orthogonalised(gradients.lerp_(running, _MOMENTUM))
            moves *= -0.2 * group["lr"] * max(moves.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, moves.reshape(-1, *weights[0].shape).unbind())


def _orthogonalised(matrices: Tensor) -> Tensor:
    """By Newton-Schulz iterations, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
