"""Chroma guidance: bending the predicted clean latent towards the source's pitch classes."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..types import Frames

_CLIP = 2.0  # no value moves more than this many typical steps at once
_BOUND = 8.0  # nor more than this many in all


def chroma_loss(chroma: Tensor, target: Tensor) -> Tensor:
    """Mean L1 distance between (12, frames) chromagrams, each frame centred and of unit length.

    Without the centring, the cheapest way to match a recording's noise floor is to turn up wrong
    notes. Frames in which the target is silent do not count.
    """
    ours, theirs = (
        functional.normalize(c - c.mean(dim=0), dim=0, eps=1e-8) for c in (chroma, target)
    )
    audible = target.amax(dim=0) > 1e-4 * target.max()
    return ((ours - theirs).abs().sum(dim=0) * audible).mean()


class ChromaGuide:
    """Corrects the velocities of one edit. Use a new one for each.

    A fixed learning rate means something else in every latent space, so the gradient is scaled to
    a typical entry of 1 and clipped; `rate` is then a distance. The correction is carried from
    step to step, which lets a few iterations at each add up, and its rate decays as a cosine.
    """

    def __init__(
        self, probe: Callable[[Tensor], Frames], target: Frames, *, rate: float, iterations: int
    ) -> None:
        self._probe, self._target = probe, target
        self._rate, self._iterations = rate, iterations
        self._correction: Tensor | float = 0.0

    def __call__(self, velocity: Tensor, x: Tensor, sigma: float, progress: float) -> Tensor:
        """The velocity at `x` that leads to the corrected latent. `progress` runs from 0 to 1."""
        clean = x.add(velocity, alpha=-sigma)
        rate, bound = self._rate * math.cos(progress * math.pi / 2), _BOUND * self._rate
        for _ in range(self._iterations):
            direction = self._direction(clean)
            self._correction = direction.mul_(-rate).add_(self._correction).clamp_(-bound, bound)
        return velocity.sub(self._correction, alpha=1 / sigma)

    def _direction(self, clean: Tensor) -> Tensor:
        # ComfyUI runs nodes in inference mode, whose tensors autograd refuses until cloned.
        with torch.inference_mode(False), torch.enable_grad():
            leaf = clean.clone().add_(self._correction).requires_grad_()
            chroma = self._probe(leaf)
            loss = chroma_loss(chroma.values, _on_grid(self._target, chroma))
            gradient = torch.autograd.grad(loss, leaf)[0].nan_to_num_(0.0, 0.0, 0.0)
        # Averaging over the entries that it touches keeps the step alike in sparse latents.
        typical = gradient.norm() / gradient.count_nonzero().clamp(min=1).sqrt()
        return gradient.div_(typical + 1e-30).clamp_(-_CLIP, _CLIP)


def _on_grid(frames: Frames, like: Frames) -> Tensor:
    """The nearest of `frames` to each frame of `like`; silence where `like` goes on longer."""
    device = like.values.device
    index = torch.arange(like.values.shape[-1], device=device) * (frames.rate_hz / like.rate_hz)
    padded = functional.pad(frames.values.to(device), (0, 1))
    return padded[:, index.round().long().clamp(max=padded.shape[-1] - 1)]
