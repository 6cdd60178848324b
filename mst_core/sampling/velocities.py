"""Velocities made from velocities: prompt guidance, windows, and styles that change over time."""

import math
import weakref
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..types import Velocity

_APG_MOMENTUM, _APG_NORM = -0.75, 2.5  # ACE-Step's
_BLOCK, _FEWEST_BLOCKS = 64, 4  # a model with no window of its own is given whole blocks of frames


def blend(base: Velocity, other: Velocity, scale: float) -> Velocity:
    """`base + scale * (other - base)`. From the unconditional one, classifier-free guidance."""
    return lambda x, sigma: torch.lerp(base(x, sigma), other(x, sigma), scale)


def apg(base: Velocity, other: Velocity, scale: float, least_frames: int = 0) -> Velocity:
    """Adaptive projected guidance (Sadat et al., 2025), as ACE-Step applies it to each channel.

    It keeps a momentum, so each branch of each edit needs its own. Its cap is on the whole latent,
    which pushes each frame of a short one harder; a latent under `least_frames` gets only its share.
    """
    running: Tensor | float = 0.0

    def velocity(x: Tensor, sigma: float) -> Tensor:
        nonlocal running
        wanted = other(x, sigma)
        running = wanted - base(x, sigma) + _APG_MOMENTUM * running
        push, along = running.flatten(2), functional.normalize(wanted.flatten(2), dim=-1)
        cap = _APG_NORM * math.sqrt(x.shape[-1] / max(x.shape[-1], least_frames))
        push = push * (cap / push.norm(dim=-1, keepdim=True)).clamp(max=1)
        across = push - (push * along).sum(dim=-1, keepdim=True) * along
        return wanted + (scale - 1) * across.view_as(wanted)

    return velocity


def confined(inner: Velocity, clean: Tensor, editable: Tensor) -> Velocity:
    """`inner` where `editable` is 1; where it is 0, the velocity that leads back to `clean`."""
    return lambda x, sigma: torch.lerp((x - clean) / sigma, inner(x, sigma), editable)


def memoised(inner: Velocity) -> Velocity:
    """`inner`, evaluated once when two branches in turn ask about the very same tensor."""
    last: dict[tuple[int, float], Tensor] = {}

    def velocity(x: Tensor, sigma: float) -> Tensor:
        if (key := (id(x), sigma)) not in last:
            last.clear()
            last[key] = inner(x, sigma)
            weakref.finalize(x, last.pop, key, None)  # the answer goes with the question
        return last[key]

    return velocity


def windowed(inner: Velocity, size: int | None) -> Velocity:
    """`inner` on windows of exactly `size` frames, which overlap by a quarter or more and fade."""
    if size is None:
        return inner

    def velocity(x: Tensor, sigma: float) -> Tensor:
        spare = x.shape[-1] - size
        if spare <= 0:
            return inner(x, sigma)
        hops = math.ceil(spare / (0.75 * size))
        fade = torch.hann_window(size + 2, periodic=False, device=x.device)[1:-1]
        total, weight = torch.zeros_like(x), x.new_zeros(x.shape[-1])
        for start in (spare * hop // hops for hop in range(hops + 1)):
            span = slice(start, start + size)
            total[..., span] += fade * inner(x[..., span], sigma)
            weight[span] += fade
        return total / weight

    return velocity


def along_time(inners: Sequence[Velocity], weights: Tensor, size: int | None) -> Velocity:
    """The mean of `inners` under `weights`, (inners, frames), in windows of `size`.

    Each is asked only around the frames where it counts, so many cost little more than two.
    """
    frames, parts = weights.shape[1], []
    for inner, weight in zip(inners, weights, strict=True):
        if len(counts := weight.nonzero()):
            start, end = (
                (int(counts[0]) // _BLOCK - 1) * _BLOCK,
                (int(counts[-1]) // _BLOCK + 2) * _BLOCK,
            )
            length = min(frames, max(end - start, size or _FEWEST_BLOCKS * _BLOCK))
            start = min(max(0, (start + end - length) // 2), frames - length)
            span = slice(start, start + length)
            parts.append((windowed(inner, size), span, weight[span]))

    def velocity(x: Tensor, sigma: float) -> Tensor:
        total = torch.zeros_like(x)
        for inner, span, weight in parts:
            total[..., span].addcmul_(inner(x[..., span], sigma), weight)
        return total

    return velocity
