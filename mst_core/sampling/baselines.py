"""The editing methods that FlowEdit is measured against. Each takes falling `sigmas` that end at 0."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, pairwise

import torch
from torch import Tensor

from ..types import ValueHooks, Velocity

Tick = Callable[[], None]  # after each step; may raise to cancel

# What is worth trying for each, beside strength. An empty one is the backbone's defaults.
_COMMON: list[dict[str, float]] = [{}, {"steps": 3}, {"steps": 12}, {"cfg": 2.5}]
SEARCH: dict[str, list[dict[str, float]]] = {
    "sdedit": _COMMON,
    "inversion": _COMMON,
    "rf-inversion": [*_COMMON, {"eta": 0.3}, {"gamma": 0.9, "eta": 0.3}, {"gamma": 0.1}],
    "rf-edit": [{}, {"steps": 3}, {"cfg": 2.5}, {"held_share": 0.0}, {"held_share": 0.5}],
}


def _unreported() -> None:
    pass


def euler(
    velocity: Velocity, x: Tensor, sigmas: Sequence[float], tick: Tick = _unreported
) -> Tensor:
    """Carry `x` along `sigmas`. Falling ones generate, and rising ones invert."""
    for sigma, after in pairwise(sigmas):
        x = x.add(velocity(x, sigma), alpha=after - sigma)
        tick()
    return x


def midpoint(
    velocity: Velocity, x: Tensor, sigmas: Sequence[float], tick: Tick = _unreported
) -> Tensor:
    """RF-Solver (Wang et al., 2024), whose Taylor step is the midpoint rule."""
    for sigma, after in pairwise(sigmas):
        halfway = x.add(velocity(x, sigma), alpha=(after - sigma) / 2)
        x = x.add(velocity(halfway, (sigma + after) / 2), alpha=after - sigma)
        tick()
    return x


def sdedit(
    x: Tensor, target: Velocity, sigmas: Sequence[float], noise: Tensor, tick: Tick = _unreported
) -> Tensor:
    """Meng et al., 2022: noise the source, and denoise it under the target."""
    return euler(target, torch.lerp(x, noise, sigmas[0]), sigmas, tick)


def inversion(
    x: Tensor, source: Velocity, target: Velocity, sigmas: Sequence[float], tick: Tick = _unreported
) -> Tensor:
    """Up under the source, and down the same grid under the target."""
    return euler(target, euler(source, x, sigmas[::-1], tick), sigmas, tick)


def rf_inversion(
    x: Tensor,
    unprompted: Velocity,
    target: Velocity,
    sigmas: Sequence[float],
    noise: Tensor,
    *,
    gamma: float,
    eta: float,
    held_steps: int,
    tick: Tick = _unreported,
) -> Tensor:
    """Rout et al., 2024: drawn towards `noise` going up, and back to `x` in the first steps down."""

    def up(z: Tensor, sigma: float) -> Tensor:
        return torch.lerp(unprompted(z, sigma), (noise - z) / (1 - sigma), gamma)

    def down(z: Tensor, sigma: float) -> Tensor:
        velocity = target(z, sigma)
        is_held = sigma > sigmas[held_steps]
        return torch.lerp(velocity, (z - x) / sigma, eta) if is_held else velocity

    return inversion(x, up, down, sigmas, tick)


def rf_edit(
    x: Tensor, source: Velocity, target: Velocity, sigmas: Sequence[float], tick: Tick = _unreported
) -> Tensor:
    """`inversion` by RF-Solver. It is RF-Edit once the velocities share values: see `ValueSwap`."""
    return midpoint(target, midpoint(source, x, sigmas[::-1], tick), sigmas, tick)


class ValueSwap:
    """Attention values saved on the way up and put back on the way down, in the noisiest steps."""

    def __init__(self, tapping: ValueHooks, sigmas: Sequence[float], held_steps: int) -> None:
        self._tapping, self._steps = tapping, list(pairwise(sigmas))[:held_steps]
        self._saved: dict[float, dict[str, list[Tensor]]] = {}

    def saving(self, inner: Velocity) -> Velocity:
        # A step's first evaluation is at its lower end going up, and at its upper end going down.
        partners = {low: high for high, low in self._steps}
        partners |= {(high + low) / 2: (high + low) / 2 for high, low in self._steps}

        def velocity(x: Tensor, sigma: float) -> Tensor:
            if sigma not in partners:
                return inner(x, sigma)
            saved = self._saved[partners[sigma]] = defaultdict(list)

            def save(layer: str, values: Tensor) -> Tensor:
                saved[layer].append(values[:1].clone())
                return values

            with self._tapping(save):
                return inner(x, sigma)

        return velocity

    def restoring(self, inner: Velocity) -> Velocity:
        def velocity(x: Tensor, sigma: float) -> Tensor:
            if sigma not in self._saved:
                return inner(x, sigma)
            saved: dict[str, Iterator[Tensor]] = {
                layer: cycle(values) for layer, values in self._saved[sigma].items()
            }
            with self._tapping(lambda layer, values: next(saved[layer]).expand_as(values)):
                return inner(x, sigma)

        return velocity
