"""Where the sampler steps."""

from collections.abc import Sequence
from typing import NamedTuple

_SLACK = 1e-6  # grids are often float32


class Schedule(NamedTuple):
    """Falling sigmas. The tail starts where the window ends, and ends at 0."""

    window: list[float]
    tail: list[float]

    @property
    def steps(self) -> int:
        return len(self.window) + len(self.tail) - 2


def even_schedule(steps: int, sigma_max: float, sigma_min: float) -> Schedule:
    """Half of `steps` through the window and half through the tail; all, if the other is empty."""
    in_tail = 0 if sigma_min == 0 else steps if sigma_min == sigma_max else (steps + 1) // 2
    return Schedule(_spaced(sigma_max, sigma_min, steps - in_tail), _spaced(sigma_min, 0, in_tail))


def even_grid(steps: int) -> list[float]:
    """From 1 to 0."""
    return _spaced(1, 0, steps)


def shifted_grid(steps: int, shift: float = 3.0) -> list[float]:
    """`even_grid`, crowded towards the noise (Esser et al., 2024)."""
    return [shift * sigma / (1 + (shift - 1) * sigma) for sigma in even_grid(steps)]


def cut_schedule(grid: Sequence[float], sigma_max: float, sigma_min: float) -> Schedule:
    """A model's own falling `grid` from `sigma_max` down, with the tail from `sigma_min`.

    Each is moved down to the grid, and 0 is added to a grid that stops short of it.
    """
    sigmas = [*dict.fromkeys(sigma for sigma in grid if 0 < sigma <= sigma_max + _SLACK), 0.0]
    end = sum(sigma > sigma_min + _SLACK for sigma in sigmas)
    return Schedule(sigmas[: end + 1], sigmas[end:])


def _spaced(start: float, end: float, steps: int) -> list[float]:
    return [start + (end - start) * step / steps for step in range(steps)] + [end]
