"""The starter's melody guidance, which changes how much the backing makes of each pitch class.

That sets the velocities of the chords' notes, and brings in the source's own bass and inner voices.
It cannot bring in a pitch class that neither the chord nor the source has.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ...features.chroma import CHROMA_RATE_HZ
from ...sampling.guidance import centred_cosine, chroma_gradient
from ...types import ChromaEstimator, EstimateChroma, Frames, Guide, GuideSettings, Step
from .encoder import Outline
from .latent import EMPHASIS_ROWS, KEPT_ROW

_QUIET = 0.225  # the level of a note that one step moves by `rate`; louder ones move in proportion
_RELUCTANCE = 0.025  # the cosine that must be won for every level to move one step
_BACKING, _BASS = 0.45, 0.35  # a chord's note and the bass's, beside the tune's
_OVERTONES = {0: 1.0, 7: 0.25, 4: 0.08}  # what a note adds to the pitch classes above it


def chart_estimator(song: Outline, chroma: Tensor, note: str) -> ChromaEstimator:
    """Estimates a latent's chroma beat by beat, and compares it with the source's `chroma`."""
    edges = (song.grid.edges_s * CHROMA_RATE_HZ).round().astype(int).clip(0, chroma.shape[1])
    sums = np.pad(chroma.double().cumsum(dim=1).numpy(), ((0, 0), (1, 0)))[:, edges]
    heard = np.diff(sums) / np.diff(edges).clip(min=1)
    # A bass line matters more to the ear than its share of the chroma says.
    heard += _BASS * heard.max(axis=0) * song.grid.held(song.sheet.bass).T
    fixed = song.grid.held(song.sheet.melody)
    fixed[range(len(fixed)), [chord.bass for chord in song.chords]] += _BASS
    with torch.inference_mode(False):  # autograd keeps these
        target = Frames(torch.tensor(heard).float(), 1.0)
        others = torch.tensor(fixed.T).float()

    def hear(emphasis: Tensor) -> Iterable[Frames]:
        played = others + _BACKING * emphasis[0]
        partials = [gain * played.roll(step, 0) for step, gain in _OVERTONES.items()]
        return [Frames(sum(partials[1:], partials[0]), 1.0)]

    guide = partial(_guide, hear, target)
    return ChromaEstimator(lambda latent: hear(latent[:, EMPHASIS_ROWS]), target, note, guide)


def _guide(hear: EstimateChroma, target: Frames, settings: GuideSettings) -> Guide:
    levels = LevelGuide(EMPHASIS_ROWS, hear, target, settings)

    def guide(step: Step) -> Tensor | float:
        if isinstance(shift := levels(step), Tensor):
            shift[:, KEPT_ROW] = settings.melody
        return shift

    return guide


class LevelGuide:
    """Turns the levels in a latent's `rows` up and down until the edit keeps `goal`.

    The flow would undo the change, so it is made at the last step alone. A gain has a price that
    grows with its note's level: the loud notes carry the style, and the quiet ones can give way.
    """

    def __init__(
        self, rows: slice, hear: EstimateChroma, target: Frames, settings: GuideSettings
    ) -> None:
        self._rows, self._hear, self._target, self._goal = rows, hear, target, settings.goal
        self._stride, self._last = min(settings.rate / _QUIET, 1.0), settings.steps - 1
        self._iterations = settings.iterations * settings.steps

    def __call__(self, step: Step) -> Tensor | float:
        if step.number < self._last:
            return 0.0
        edit = step.heading_for()
        shift = torch.zeros_like(edit)
        gains = self._log_gains(ChromaEstimator(self._hear, self._target), edit[:, self._rows])
        shift[:, self._rows] = gains.expm1_().mul_(edit[:, self._rows])
        return shift

    def _log_gains(self, estimator: ChromaEstimator, levels: Tensor) -> Tensor:
        """By Adam (Kingma and Ba, 2015), with a short memory and a falling rate."""
        gains, mean, power = torch.zeros(3, *levels.shape).to(levels)
        for number in range(self._iterations):
            played = gains.exp().mul_(levels)
            slope, (kept,) = chroma_gradient(estimator, played, centred_cosine)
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
