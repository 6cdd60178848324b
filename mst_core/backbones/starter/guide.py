"""The starter's melody guidance, which changes the levels of notes and nothing else."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...sampling.guidance import centred_cosine, chroma_gradient
from ...types import Frames, GuideSettings, Hear, Listener, Step

_QUIET = 0.225  # the level of a note that one step moves by `rate`; louder ones move in proportion
_RELUCTANCE = 0.025  # the cosine that must be won for every level to move one step

# A latent of notes -> the rows that hold their levels, and the chroma of other values of those.
Levels = Callable[[Tensor], tuple[slice, Hear]]


class LevelGuide:
    """Turns notes up and down until the edit keeps `goal`, where the latent holds their levels.

    Such a model would undo the change, so it is made at the last step alone. A gain has a price that
    grows with its note's level: the loud notes carry the style, and the quiet ones can give way.
    """

    def __init__(self, levels: Levels, target: Frames, settings: GuideSettings) -> None:
        self._levels, self._target, self._goal = levels, target, settings.goal
        self._stride, self._last = min(settings.rate / _QUIET, 1.0), settings.steps - 1
        self._iterations = settings.iterations * settings.steps

    def __call__(self, step: Step) -> Tensor | float:
        if step.number < self._last:
            return 0.0
        edit = step.heading_for()
        rows, hear = self._levels(edit)
        shift = torch.zeros_like(edit)
        gains = self._log_gains(Listener(hear, self._target), edit[:, rows])
        shift[:, rows] = gains.expm1_().mul_(edit[:, rows])
        return shift

    def _log_gains(self, listener: Listener, levels: Tensor) -> Tensor:
        """By Adam (Kingma and Ba, 2015), with a short memory and a falling rate."""
        gains, mean, power = torch.zeros(3, *levels.shape).to(levels)
        for number in range(self._iterations):
            played = gains.exp().mul_(levels)
            slope, (kept,) = chroma_gradient(listener, played, centred_cosine)
            if kept >= self._goal:
                break
            if number == 0:
                price = levels.clamp(min=0).pow_(3).mul_(slope != 0)
                price *= 2 * _RELUCTANCE / (self._stride**2 * price.sum() + 1e-30)
            slope.mul_(played).addcmul_(gains, price, value=-1)
            mean.lerp_(slope, 0.5)
            power.lerp_(slope.square_(), 0.1)
            stride = self._stride * (1 - 0.8 * number / self._iterations)
            gains.addcdiv_(mean, power.sqrt().add_(1e-15), value=stride)
        return gains
