"""BigVGAN (Lee et al., 2023), from log-mel to wave. Layers carry the released file's names.

Signals are (batch, channels, 1, samples) with the channels last in memory. On a CPU that layout
makes the per-channel filters several times faster than 1-D convolutions do, with the same result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ..codec.backbone import spans

_TAPS = 12
_ACTIVATION_REACH = 5  # samples either side, through both filters
_TILE_VALUES = 2**17  # few enough for an activation's steps to stay in the CPU's cache


@dataclass(frozen=True)
class VocoderSizes:
    """The fields of `args.yml` that shape the network."""

    num_mels: int
    upsample_initial_channel: int
    upsample_rates: Sequence[int]
    upsample_kernel_sizes: Sequence[int]
    resblock: str
    resblock_kernel_sizes: Sequence[int]
    resblock_dilation_sizes: Sequence[Sequence[int]]
    activation: str
    snake_logscale: bool


def _channels_last(signal: Tensor) -> Tensor:
    return signal[:, :, None].contiguous(memory_format=torch.channels_last)


class _Normed(nn.Module):
    """A convolution whose kernel is stored as a length and a direction, as in the file.

    They are joined at each call, which costs little and lets the weights stay mapped.
    """

    def __init__(self, plain: nn.Conv1d | nn.ConvTranspose1d) -> None:
        super().__init__()
        self.weight_g = nn.Parameter(plain.weight.detach().norm(dim=(1, 2), keepdim=True))
        self.weight_v, self.bias = plain.weight, plain.bias
        self.stride, self.dilation = (1, *plain.stride), (1, *plain.dilation)
        self.padding, self.transposed = (0, int(plain.padding[0])), plain.transposed

    def forward(self, x: Tensor) -> Tensor:
        gain = self.weight_g / self.weight_v.norm(dim=(1, 2), keepdim=True)
        kernel = (self.weight_v * gain)[:, :, None]
        if self.transposed:
            return functional.conv_transpose2d(x, kernel, self.bias, self.stride, self.padding)
        return functional.conv2d(x, kernel, self.bias, self.stride, self.padding, self.dilation)


def _conv(before: int, after: int, kernel: int, dilation: int = 1) -> _Normed:
    padding = dilation * (kernel - 1) // 2
    return _Normed(nn.Conv1d(before, after, kernel, padding=padding, dilation=dilation))


class _Filter(nn.Module):
    filter: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filter", torch.zeros(1, 1, _TAPS))

    def taps(self, x: Tensor) -> Tensor:
        return self.filter.expand(x.shape[1], 1, 1, _TAPS)


class Upsample(_Filter):
    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x, (3, 3, 0, 0), mode="replicate")  # as far as the filter reaches
        return functional.conv_transpose2d(
            padded, 2 * self.taps(x), stride=(1, 2), padding=(0, _TAPS - 1), groups=x.shape[1]
        )


class Downsample(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lowpass = _Filter()

    def forward(self, x: Tensor) -> Tensor:
        padded = functional.pad(x, (5, 6, 0, 0), mode="replicate")
        return functional.conv2d(padded, self.lowpass.taps(x), stride=(1, 2), groups=x.shape[1])


class Snake(nn.Module):
    """x + sin(alpha x)^2 / beta, where beta is alpha unless it is learned too."""

    def __init__(self, width: int, sizes: VocoderSizes) -> None:
        super().__init__()
        self.logscale = sizes.snake_logscale
        self.alpha = nn.Parameter(torch.zeros(width))
        self.beta = nn.Parameter(torch.zeros(width)) if sizes.activation == "snakebeta" else None

    def forward(self, x: Tensor) -> Tensor:
        pair = torch.stack([self.alpha, self.alpha if self.beta is None else self.beta])
        alpha, beta = (pair.exp() if self.logscale else pair)[..., None, None]
        return torch.addcdiv(x, (x * alpha).sin_().square_(), beta + 1e-9)


class Activation(nn.Module):
    """A snake at twice the sample rate, so that the harmonics it makes do not alias."""

    def __init__(self, width: int, sizes: VocoderSizes) -> None:
        super().__init__()
        self.upsample, self.act, self.downsample = Upsample(), Snake(width, sizes), Downsample()

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:  # its steps would be most of the memory, and are quick to redo
            return checkpoint(self._whole, x, use_reentrant=False, preserve_rng_state=False)
        if x.device.type != "cpu":
            return self._whole(x)
        out = torch.empty_like(x)
        for padded, kept in spans(x.shape[-1], _TILE_VALUES // x.shape[1], _ACTIVATION_REACH):
            out[..., padded][..., kept] = self._whole(x[..., padded])[..., kept]
        return out

    def _whole(self, x: Tensor) -> Tensor:
        return self.downsample(self.act(self.upsample(x)))


class Residual(nn.Module):
    """Type "1" has three branches of two convolutions; any other has two branches of one."""

    def __init__(self, width: int, kernel: int, dilations: Sequence[int], sizes: VocoderSizes):
        super().__init__()
        self.branches: list[tuple[_Normed, ...]]
        if sizes.resblock == "1":
            self.branches = [
                (_conv(width, width, kernel, dilation), _conv(width, width, kernel))
                for dilation in dilations[:3]
            ]
            self.convs1, self.convs2 = map(nn.ModuleList, zip(*self.branches, strict=True))
        else:
            self.branches = [(_conv(width, width, kernel, dilation),) for dilation in dilations[:2]]
            self.convs = nn.ModuleList(conv for (conv,) in self.branches)
        convs = [conv for branch in self.branches for conv in branch]
        self.activations = nn.ModuleList(Activation(width, sizes) for _ in convs)
        self.reach = sum(conv.padding[1] + _ACTIVATION_REACH for conv in convs)

    def forward(self, x: Tensor) -> Tensor:
        activations = iter(self.activations)
        for branch in self.branches:
            hidden = x
            for conv in branch:
                hidden = conv(next(activations)(hidden))
            x = hidden.add_(x)
        return x


class Vocoder(nn.Module):
    def __init__(self, sizes: VocoderSizes) -> None:
        super().__init__()
        self.bands, width = sizes.num_mels, sizes.upsample_initial_channel
        self.conv_pre = _conv(self.bands, width, 7)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        self.stages: list[list[Residual]] = []
        self.hop, reach = 1, 3.0
        shapes = list(zip(sizes.resblock_kernel_sizes, sizes.resblock_dilation_sizes, strict=True))
        for rate, kernel in zip(sizes.upsample_rates, sizes.upsample_kernel_sizes, strict=True):
            up = _Normed(nn.ConvTranspose1d(width, width // 2, kernel, rate, (kernel - rate) // 2))
            width, self.hop = width // 2, self.hop * rate
            blocks = [Residual(width, *shape, sizes) for shape in shapes]
            self.ups.append(nn.Sequential(up))
            self.resblocks.extend(blocks)
            self.stages.append(blocks)
            reach += (kernel + max(block.reach for block in blocks)) / self.hop
        self.activation_post, self.conv_post = Activation(width, sizes), _conv(width, 1, 7)
        # No sample depends on a mel frame further off than this.
        self.reach_frames = math.ceil(reach + (_ACTIVATION_REACH + 3) / self.hop)

    def forward(self, mel: Tensor) -> Tensor:
        """(batch, bands, frames) -> (batch, 1, frames * hop)."""
        x = self.conv_pre(_channels_last(mel))
        for up, (first, *others) in zip(self.ups, self.stages, strict=True):
            x = up(x)
            total = first(x)
            for block in others:
                total += block(x)
            x = total.div_(1 + len(others))
        return self.conv_post(self.activation_post(x)).tanh()[:, :, 0]
