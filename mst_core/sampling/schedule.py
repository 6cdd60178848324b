"""Where the sampler steps."""

from typing import NamedTuple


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


def _spaced(start: float, end: float, steps: int) -> list[float]:
    return [start + (end - start) * step / steps for step in range(steps)] + [end]
