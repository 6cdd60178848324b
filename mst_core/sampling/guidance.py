"""Chroma guidance: bending the predicted clean latent towards the source's pitch classes."""

import math
import re
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import MSTError
from ..types import ChromaEstimator, Frames, Guide, Step

_CLIP = 2.0  # no value moves more than this many typical steps at once
_BOUND = 8.0  # nor more than this many in all

Measures = Callable[[Tensor, Tensor], Tensor]  # two (12, frames) -> (measures, frames)

# Only CUDA's usual allocator raises an error of its own kind.
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|ALLOC_FAILED")


class NoGradient(MSTError):
    """The estimator's chroma cannot be differentiated by the latent."""


def centred_distance(chroma: Tensor, target: Tensor) -> Tensor:
    """The L1 distance and the cosine at each frame, once centred and of unit length.

    Without the centring, the cheapest way to match a recording's noise floor is to turn up wrong
    notes.
    """
    ours, theirs = _centred(chroma), _centred(target)
    return torch.stack([(ours - theirs).abs().sum(dim=0), (ours * theirs).sum(dim=0)])


def centred_cosine(chroma: Tensor, target: Tensor) -> Tensor:
    return (_centred(chroma) * _centred(target)).sum(dim=0, keepdim=True)


def plain_distance(chroma: Tensor, target: Tensor) -> Tensor:
    """The paper's: the L1 distance at each frame, once of unit length."""
    ours, theirs = (functional.normalize(c, dim=0, eps=1e-8) for c in (chroma, target))
    return (ours - theirs).abs().sum(dim=0, keepdim=True)


def chroma_gradient(
    estimator: ChromaEstimator, latent: Tensor, measures: Measures = centred_distance
) -> tuple[Tensor, Tensor]:
    """The gradient of the first of `measures`, and each one's mean where the source is audible.

    One stretch is differentiated and freed before the estimator makes the next.
    """
    # ComfyUI runs nodes in inference mode, whose tensors autograd refuses until cloned.
    with torch.inference_mode(False), torch.enable_grad():
        leaf = latent.clone().requires_grad_()
        floor = 1e-4 * estimator.target.values.max()
        sums, counts, start = [], [], 0
        for chroma in estimator.estimate(leaf):
            target = _on_grid(estimator.target, chroma, start)
            audible = target.amax(dim=0) > floor
            total = (measures(chroma.values, target) * audible).sum(dim=1)
            if not total.requires_grad:
                raise NoGradient("No gradient passes through this VAE's decoder; set melody to 0.")
            total[0].backward(inputs=[leaf])
            sums.append(total.detach())
            counts.append(audible.sum())
            start += chroma.values.shape[-1]
    assert leaf.grad is not None
    count = torch.stack(counts).sum().clamp(min=1)
    return leaf.grad.nan_to_num_(0.0, 0.0, 0.0).div_(count), torch.stack(sums).sum(dim=0) / count


class ChromaGuide:
    """Steers one edit until it keeps `goal` of the source's chroma.

    A fixed learning rate means something else in every latent space. So the gradient gives only a
    direction, and the step is as long as the measured shortfall calls for: nothing once the goal
    is met, and at most `rate`.
    """

    def __init__(
        self, estimator: ChromaEstimator, *, goal: float, rate: float, iterations: int
    ) -> None:
        self._estimator, self._goal = estimator, goal
        self._rate, self._iterations = rate, iterations

    def __call__(self, step: Step) -> Tensor:
        edit, bound = step.heading_for(), _BOUND * self._rate
        shift = torch.zeros_like(edit)
        for _ in range(self._iterations):
            shift.add_(self._move(edit + shift)).clamp_(-bound, bound)
        return shift

    def _move(self, latent: Tensor) -> Tensor:
        gradient, (loss, kept) = chroma_gradient(self._estimator, latent)
        # Averaging over the entries that it touches keeps the step alike in sparse latents.
        typical = gradient.norm() / gradient.count_nonzero().clamp(min=1).sqrt()
        direction = (gradient / (typical + 1e-30)).clamp_(-_CLIP, _CLIP)
        # Between unit vectors, distance goes as the square root of 1 - cosine.
        excess = loss * (1 - ((1 - self._goal) / (1 - kept).clamp(min=1e-6)).sqrt())
        length = excess / (gradient.flatten() @ direction.flatten() + 1e-30)
        return direction.mul_(-length.nan_to_num(0.0).clamp(0, self._rate))


class PaperGuide:
    """The paper's guidance: plain gradient steps on the edit, in the window's `steps` alone."""

    def __init__(
        self, estimator: ChromaEstimator, *, rate: float, iterations: int, steps: int
    ) -> None:
        self._estimator, self._rate = estimator, rate
        self._iterations, self._steps = iterations, steps

    def __call__(self, step: Step) -> Tensor | float:
        if step.number >= self._steps:
            return 0.0
        weight = math.cos(step.number / self._steps * math.pi / 2)
        move: Tensor | float = 0.0
        for _ in range(self._iterations):
            gradient, _ = chroma_gradient(self._estimator, step.clean + move, plain_distance)
            move = move - self._rate * weight * gradient
        # An Euler step takes up only this share of a shift in the clean latent.
        return move / (1 - step.sigma_next / step.sigma)


def giving_way(guide: Guide, on_note: Callable[[str], None]) -> Guide:
    """`guide`, until a step has no gradient or does not fit in memory. The edit then goes on."""
    has_failed = False

    def guarded(step: Step) -> Tensor | float:
        nonlocal has_failed
        if has_failed:
            return 0.0
        try:
            return guide(step)
        except NoGradient:
            reason = "no gradient passes through this VAE's decoder"
        except (MemoryError, RuntimeError) as error:
            is_typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
            if not (is_typed or _NO_MEMORY.search(str(error))):
                raise
            reason = "it ran out of memory; fast guidance and the default preset need least"
        has_failed = True
        on_note(f"Melody guidance was left out from step {step.number + 1} on, as {reason}.")
        return 0.0

    return guarded


def _centred(chroma: Tensor) -> Tensor:
    return functional.normalize(chroma - chroma.mean(dim=0), dim=0, eps=1e-8)


def _on_grid(frames: Frames, like: Frames, start: int) -> Tensor:
    """The nearest of `frames` to each of `like`, which begins at `start`; silence past their end."""
    device = like.values.device
    index = start + torch.arange(like.values.shape[-1], device=device)
    padded = functional.pad(frames.values.to(device), (0, 1))
    nearest = (index * (frames.rate_hz / like.rate_hz)).round().long()
    return padded[:, nearest.clamp(max=padded.shape[-1] - 1)]
