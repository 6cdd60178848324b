"""Truncated, inversion-free FlowEdit (Kulikov et al., 2024; Harmonic Canvas, equations 18-22)."""

from itertools import pairwise

import torch
from torch import Tensor

from ..types import OnStep, Velocity
from .guidance import ChromaGuide
from .schedule import Schedule


def flow_edit(
    x: Tensor,
    source: Velocity,
    target: Velocity,
    schedule: Schedule,
    *,
    generator: torch.Generator,
    noise_draws: int = 1,
    guide: ChromaGuide | None = None,
    on_step: OnStep | None = None,
) -> Tensor:
    """Edit the clean latent `x` from what `source` describes to what `target` does.

    In the window, the edit z moves by the difference between the two velocities, taken at a
    noised source q and at the edit under the same noise. In the tail, the noised edit is carried
    to sigma 0 under the target alone. `generator` is a CPU one, so that devices agree on a seed.
    """

    def noised(sigma: float) -> Tensor:
        noise = torch.randn(x.shape, generator=generator, dtype=x.dtype).to(x.device)
        return torch.lerp(x, noise, sigma)

    def finish(step: int) -> None:
        if on_step is not None:
            on_step(step + 1, schedule.steps)

    def guided(velocity: Tensor, p: Tensor, sigma: float, step: int) -> Tensor:
        return velocity if guide is None else guide(velocity, p, sigma, step / schedule.steps)

    def difference(z: Tensor, sigma: float, step: int) -> Tensor:
        q = noised(sigma)
        p = (z - x).add_(q)
        return guided(target(p, sigma), p, sigma, step) - source(q, sigma)

    z = x
    for step, (sigma, sigma_next) in enumerate(pairwise(schedule.window)):
        rate = (sigma_next - sigma) / noise_draws
        z = z + sum(difference(z, sigma, step).mul_(rate) for _ in range(noise_draws))
        finish(step)

    if len(schedule.tail) > 1:
        z = z - x + noised(schedule.tail[0])
    for step, (sigma, sigma_next) in enumerate(pairwise(schedule.tail), len(schedule.window) - 1):
        z = z.add(guided(target(z, sigma), z, sigma, step), alpha=sigma_next - sigma)
        finish(step)
    return z


def blend(base: Velocity, other: Velocity, scale: float) -> Velocity:
    """`base + scale * (other - base)`.

    From the unconditional velocity this is classifier-free guidance; from the source's, it sets
    how hard the edit pulls.
    """
    if scale in (0, 1):
        return other if scale else base
    return lambda x, sigma: torch.lerp(base(x, sigma), other(x, sigma), scale)
