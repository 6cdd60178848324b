"""Strength as a distance: pulling towards the target as hard as it takes to move that far."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..types import Velocity

_MAX_PULL = 64.0  # beyond this, the gap between two prompts is mostly rounding error
_LEAST_SHARE = 1 / 3
# So small a correction is not worth asking the source for. A GPU would have to stop to find out.
_NEAR = 0.02
_REFINEMENTS = 6


class Steering:
    """Replaces the target's velocity by `base + pull * (target - base)`. Use one for each edit.

    `base` is the source's velocity, asked at the edit. At each step of the window, the pull is the
    one that puts the edit's clean estimate `goal` away from the source's, as `distance` measures.
    What earlier steps moved counts towards that, so errors do not add up. The tail has no source
    to measure from, and keeps the window's last pull; with no window, `goal` is the pull.
    """

    def __init__(self, base: Velocity, goal: float, distance: Callable[[Tensor], Tensor]) -> None:
        self._base, self._goal, self._distance = base, goal, distance
        self._pull: Tensor | float = goal
        self._steepest: Tensor | None = None  # the most that a pull of 1 has moved the estimate

    def __call__(self, target: Tensor, p: Tensor, sigma: float, origin: Tensor | None) -> Tensor:
        """The velocity at `p`. `origin` is the source's clean estimate, or None in the tail."""
        if origin is None:
            if p.is_cpu and abs(float(self._pull) - 1) < _NEAR:
                return target
            return torch.lerp(self._base(p, sigma), target, self._pull)
        if p.is_cpu and self._steepest is None:  # no correction has been needed so far
            reached = self._distance(p.add(target, alpha=-sigma).sub_(origin))
            if abs(reached / self._goal - 1) < _NEAR:
                self._pull = 1.0
                return target
        base = self._base(p, sigma)
        gap, moved = target - base, p.add(base, alpha=-sigma).sub_(origin)
        self._pull = pull = self._solve(moved, gap, sigma)
        # A model can run away with what was moved before; the estimate is then drawn back.
        moved.addcmul_(gap, -sigma * pull)
        excess = (1 - self._goal / (self._distance(moved) + 1e-12)).clamp(min=0)
        return gap.mul_(pull).add_(base).addcmul_(moved, excess / sigma)

    def _solve(self, moved: Tensor, gap: Tensor, sigma: float) -> Tensor:
        slope = sigma * self._distance(gap) + 1e-12
        self._steepest = slope if self._steepest is None else slope.maximum(self._steepest)
        # However far the edit has drifted by itself, the style keeps a share of the pull.
        pull = least = (_LEAST_SHARE * self._goal / self._steepest).clamp(max=_MAX_PULL)
        # A norm rises no faster than `slope`, so this climbs to the goal and never passes it.
        for _ in range(_REFINEMENTS):
            short = self._goal - self._distance(moved.addcmul(gap, -sigma * pull))
            pull = (pull + short / slope).clamp(max=_MAX_PULL).maximum(least)
        return pull
