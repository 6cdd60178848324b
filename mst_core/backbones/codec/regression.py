"""The two ways in which a probe reads chroma from a latent, and their fitting.

A waveform codec's latent carries phase: its low band is nearly a linear function of a few frames.
So one way is a linear decoder of that band, fitted by ridge regression, whose chroma is measured.
A spectrogram codec's latent has no phase, so the other way is a perceptron (MLP) that predicts the
chroma from each frame. Clips that neither was fitted to decide how much each counts.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...audio.conform import fit_length, resample
from ...features.chroma import differentiable_chroma

Weights = dict[str, Tensor]

_AXES = 256  # of a wider latent, only this many principal axes are read
_LOW_BAND_RATE_HZ = 4096
_REACH_S = 0.12  # how far either side of a frame the linear decoder looks
_RIDGES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_PHASE = 0.1  # a latent carries phase if that decoder explains this share of the waveform's power
_STRAY = 0.5  # how far edits leave the latents of real audio, in standard deviations
_SHARES = (
    0.0,
    1.0,
    0.25,
    0.5,
    0.75,
)  # the linear decoder's part of a reading; the first two cost half
_WORTHWHILE = 0.01  # the accuracy that using both ways must add
_HIDDEN, _STEPS, _RUNS, _RUN_FRAMES = 192, 400, 16, 32
_JITTER = 0.4  # noise on the network's input, without which it learns the clips by heart


class Examples(NamedTuple):
    """The same audio three ways, on the CPU. The last ninth is kept for choosing between fits."""

    latent: Tensor  # (1, ..., frames)
    wave: Tensor  # (frames * hop,)
    chroma: Tensor  # (12, frames)


def read_chroma(weights: Weights, latent: Tensor, rate_hz: float, share: float) -> Tensor:
    """(1, ..., frames) -> (12, frames), of which `share` is linear and the rest the MLP's."""
    x = _on_axes(weights, latent)
    if share == 1:
        return _linear_chroma(weights, x, rate_hz)
    predicted = _mlp_chroma(weights, x)
    return torch.lerp(predicted, _linear_chroma(weights, x, rate_hz), share) if share else predicted


def agreement(chroma: Tensor, true: Tensor) -> Tensor:
    """Mean cosine of two (..., 12, frames) chromagrams, each frame centred."""
    ours, theirs = (
        functional.normalize(c - c.mean(dim=-2, keepdim=True), dim=-2) for c in (chroma, true)
    )
    return (ours * theirs).sum(dim=-2).mean()


def fit_probe(
    examples: Examples,
    rate_hz: float,
    decode: Callable[[Tensor], Tensor],
    on_step: Callable[[], None],
) -> tuple[Weights, float]:
    """Weights and share for `read_chroma`. `decode` is called only if the latent carries phase."""
    latent, wave, chroma = examples
    generator = torch.Generator().manual_seed(0)
    weights = _axes(latent.flatten(0, -2))
    x = _on_axes(weights, latent)
    seen = x.shape[-1] * 8 // 9
    weights |= _fit_mlp(x[:, :seen], chroma[:, :seen], generator, on_step)
    if not _fit_linear(x, wave, rate_hz, seen)[1] > _PHASE:
        return weights, 0.0
    # Guidance meets latents that no audio encodes to, and only the decoder knows how they sound.
    noise = torch.randn(latent.shape, generator=generator)
    strayed = latent + _STRAY * latent.std(dim=-1, keepdim=True) * noise
    played, hop = decode(strayed), len(wave) // x.shape[-1]
    weights["linear"], _ = _fit_linear(_on_axes(weights, strayed), played, rate_hz, seen)
    heard = differentiable_chroma(played[None, seen * hop :], round(hop * rate_hz), hop)

    def merit(share: float) -> float:
        read = read_chroma(weights, strayed[..., seen:], rate_hz, share)
        return float(agreement(read, heard)) - _WORTHWHILE * (0 < share < 1)

    return weights, max(_SHARES, key=merit)


def _axes(latent: Tensor) -> Weights:
    """Half way to whitening: wholly, it would raise the channels that hold only noise."""
    variances, axes = torch.linalg.eigh(torch.cov(latent.double()))
    variances, axes = variances[-_AXES:].clamp(min=0), axes[:, -_AXES:]
    gains = (variances + 1e-3 * variances.mean() + 1e-20) ** -0.25
    gains /= (gains.square() * variances).mean().sqrt() + 1e-10
    return {"mean": latent.mean(dim=1, keepdim=True), "axes": (axes * gains).T.float()}


def _on_axes(weights: Weights, latent: Tensor) -> Tensor:
    return weights["axes"] @ (latent.flatten(0, -2) - weights["mean"])


def _neighbours(x: Tensor, count: int) -> Tensor:
    """(channels, frames) -> (frames, count * channels): each frame with those around it."""
    padded = functional.pad(x.T, (0, 0, count // 2, count // 2))
    return torch.cat([padded[lag : lag + x.shape[-1]] for lag in range(count)], dim=1)


def _linear_chroma(weights: Weights, x: Tensor, rate_hz: float) -> Tensor:
    inputs, hop = weights["linear"].shape
    wave = _neighbours(x, inputs // len(x)) @ weights["linear"]
    return differentiable_chroma(wave.view(1, -1), round(hop * rate_hz), hop)


def _fit_linear(x: Tensor, wave: Tensor, rate_hz: float, seen: int) -> tuple[Tensor, float]:
    """The map from frames to samples, and the share of the unseen power that it explains."""
    frames, hop = x.shape[-1], round(_LOW_BAND_RATE_HZ / rate_hz)
    # The ratio of samples a frame is exact, where that of rounded rates would drift in phase.
    low = fit_length(resample(wave, len(wave) // frames, hop), frames * hop)
    outputs = low.view(frames, hop).double()
    inputs = _neighbours(x, 1 + 2 * round(_REACH_S * rate_hz)).double()
    gram, overlap = (inputs[:seen].T @ part[:seen] / seen for part in (inputs, outputs))
    maps = [torch.linalg.solve(gram + r * torch.eye(len(gram)), overlap) for r in _RIDGES]
    errors = torch.stack([(inputs[seen:] @ m - outputs[seen:]).square().sum() for m in maps])
    return maps[errors.argmin()].float(), float(1 - errors.min() / outputs[seen:].square().sum())


def _mlp_chroma(weights: Weights, x: Tensor) -> Tensor:
    hidden = functional.gelu(weights["hidden"] @ x + weights["hidden_bias"])
    classes = functional.softplus(weights["out"] @ torch.cat([hidden, x], dim=-2))
    # The true chroma's window spans several frames.
    taps = weights["smear"].softmax(dim=0)
    nearby = functional.pad(classes, (len(taps) // 2,) * 2).unfold(-1, len(taps), 1)
    return weights["level"] * (nearby @ taps)


def _fit_mlp(
    x: Tensor, chroma: Tensor, generator: torch.Generator, on_step: Callable[[], None]
) -> Weights:
    with torch.inference_mode(False), torch.enable_grad():
        free = {
            "hidden": 0.6 * torch.randn(_HIDDEN, len(x), generator=generator) / len(x) ** 0.5,
            "hidden_bias": torch.zeros(_HIDDEN, 1),
            "out": torch.zeros(12, _HIDDEN + len(x)),
            "smear": torch.tensor([-1.0, 0.0, 1.0, 0.0, -1.0]),
        }
        free["out"].normal_(std=0.02, generator=generator)
        optimiser = torch.optim.AdamW([w.requires_grad_() for w in free.values()], weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, _STEPS, pct_start=0.1)
        weights = free | {"level": chroma.mean().clone()}
        for _ in range(_STEPS):
            on_step()
            starts = torch.randint(x.shape[-1] - _RUN_FRAMES, (_RUNS, 1), generator=generator)
            runs = (starts + torch.arange(_RUN_FRAMES)).flatten()
            jitter = _JITTER * torch.randn(len(x), len(runs), generator=generator)
            read, true = _mlp_chroma(weights, x[:, runs] + jitter), chroma[:, runs]
            error = ((read - true).norm(dim=0) / (true.norm(dim=0) + weights["level"])).mean()
            optimiser.zero_grad()
            (error - agreement(read, true)).backward()
            optimiser.step()
            schedule.step()
    return {name: tensor.detach() for name, tensor in weights.items()}
