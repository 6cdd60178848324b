"""Truncated, inversion-free FlowEdit (Kulikov et al., 2024; Harmonic Canvas, equations 18-22)."""

from itertools import pairwise

import torch
from torch import Tensor

from ..types import Guide, OnStep, Step, Velocity
from .schedule import Schedule
from .steering import Steering


def draw_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    """From a CPU generator, so that devices agree on a seed. A GPU does not wait for the copy."""
    noise = torch.randn(like.shape, generator=generator, dtype=like.dtype, pin_memory=like.is_cuda)
    return noise.to(like.device, non_blocking=like.is_cuda)


def flow_edit(
    x: Tensor,
    source: Velocity,
    target: Velocity,
    schedule: Schedule,
    *,
    generator: torch.Generator,
    noise_draws: int = 1,
    steering: Steering | None = None,
    guide: Guide | None = None,
    on_step: OnStep = lambda done, total: None,
) -> Tensor:
    """Edit the clean latent `x` from what `source` describes to what `target` does.

    The edit z starts at x. Each step of the window draws noise n, and does

        q = (1 - sigma) x + sigma n        p = z - x + q
        z += (sigma_next - sigma) * [v(p, target) - v(q, source)]

    In the tail, p is formed once more and carried to sigma 0 under the target alone.
    """
    controlled = _ControlledTarget(target, x, steering, guide, noise_draws)
    z = x
    for number, (sigma, sigma_next) in enumerate(pairwise(schedule.window)):
        change: Tensor | float = 0.0
        for _ in range(noise_draws):
            q = torch.lerp(x, draw_noise(x, generator), sigma)
            p = q if z is x else z - x + q  # as one tensor, a memoised branch is evaluated once
            v_source = source(q, sigma)
            v_target = controlled(p, number, sigma, sigma_next, q.add(v_source, alpha=-sigma))
            change = change + (sigma_next - sigma) / noise_draws * (v_target - v_source)
        z = z + change
        on_step(number + 1, schedule.steps)

    if len(schedule.tail) > 1:
        z = z - x + torch.lerp(x, draw_noise(x, generator), schedule.tail[0])
    for number, (sigma, sigma_next) in enumerate(pairwise(schedule.tail), len(schedule.window) - 1):
        z = z.add(controlled(z, number, sigma, sigma_next, None), alpha=sigma_next - sigma)
        on_step(number + 1, schedule.steps)
    return z


class _ControlledTarget:
    """The target's velocity, first steered by `strength` and then guided by `melody`."""

    def __init__(
        self,
        target: Velocity,
        x: Tensor,
        steering: Steering | None,
        guide: Guide | None,
        noise_draws: int,
    ) -> None:
        self._target, self._x, self._noise_draws = target, x, noise_draws
        self._steering, self._guide = steering, guide
        # What guidance has added to the edit. Steering leaves it out, or the two would fight.
        self._guided: Tensor | float = 0.0

    def __call__(
        self, p: Tensor, number: int, sigma: float, sigma_next: float, origin: Tensor | None
    ) -> Tensor:
        """`origin` is the source's clean estimate, which the tail lacks."""
        velocity = self._target(p, sigma)
        if self._steering is not None:
            measured_from = None if origin is None else origin + self._guided
            velocity = self._steering(velocity, p, sigma, measured_from)
        if self._guide is None:
            return velocity
        clean = p.add(velocity, alpha=-sigma)
        shift = self._guide(Step(number, sigma, sigma_next, clean, self._x, origin))
        if origin is not None:
            self._guided = self._guided + shift * ((1 - sigma_next / sigma) / self._noise_draws)
        return velocity.sub(shift, alpha=1 / sigma)
