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
    on_step: OnStep | None = None,
) -> Tensor:
    """Edit the clean latent `x` from what `source` describes to what `target` does.

    In the window, the edit z moves by the difference between the two velocities, taken at a
    noised source q and at the edit under the same noise. In the tail, the noised edit is carried
    to sigma 0 under the target alone.
    """
    guided: Tensor | float = 0.0

    def noised(sigma: float) -> Tensor:
        noise = draw_noise(x, generator)
        return torch.lerp(x, noise, sigma, out=noise)

    def finish(number: int) -> None:
        if on_step is not None:
            on_step(number + 1, schedule.steps)

    def heading(
        p: Tensor, number: int, sigma: float, after: float, origin: Tensor | None
    ) -> Tensor:
        """The velocity at `p`. `origin` is the source's clean estimate, which the tail lacks."""
        nonlocal guided
        velocity = target(p, sigma)
        if steering is not None:  # blind to what guidance moved, or the two would fight
            velocity = steering(velocity, p, sigma, None if origin is None else origin + guided)
        if guide is None:
            return velocity
        shift = guide(Step(number, sigma, after, p.add(velocity, alpha=-sigma), x, origin))
        if origin is not None:
            guided = guided + shift * ((1 - after / sigma) / noise_draws)
        return velocity.sub(shift, alpha=1 / sigma)

    def difference(z: Tensor, number: int, sigma: float, after: float) -> Tensor:
        q = noised(sigma)
        at_source = source(q, sigma)
        origin = q.add(at_source, alpha=-sigma)
        p = q if z is x else z.sub(x).add_(q)  # as one tensor, the source is asked about it once
        del q  # an hour of the starter's latent takes most of a gigabyte
        return heading(p, number, sigma, after, origin) - at_source

    z = x
    for number, (sigma, after) in enumerate(pairwise(schedule.window)):
        rate = (after - sigma) / noise_draws
        z = z + sum(difference(z, number, sigma, after).mul_(rate) for _ in range(noise_draws))
        finish(number)

    if len(schedule.tail) > 1:
        z = z - x + noised(schedule.tail[0])
    for number, (sigma, after) in enumerate(pairwise(schedule.tail), len(schedule.window) - 1):
        z = z.add(heading(z, number, sigma, after, None), alpha=after - sigma)
        finish(number)
    return z
