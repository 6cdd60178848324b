"""The autoencoder of log-mels, 1-D over time. Layers carry the released checkpoint's names."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional

from .sizes import count


@dataclass(frozen=True)
class VAESizes:
    bands: int
    channels: int  # of the latent
    stem: int  # the width after the first convolution
    widths: Sequence[int]  # of each level
    blocks: int  # in each of the encoder's levels; the decoder's have one more
    kernel: int
    halved: Sequence[int]  # the levels after which the encoder halves the frame rate


def _conv(before: int, after: int, kernel: int) -> nn.Conv1d:
    return nn.Conv1d(before, after, kernel, padding=kernel // 2)


def _norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(32, width, eps=1e-6)


class ResidualBlock(nn.Module):
    def __init__(self, before: int, after: int, kernel: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = _norm(before), _conv(before, after, kernel)
        self.norm2, self.conv2 = _norm(after), _conv(after, after, kernel)
        self.nin_shortcut = nn.Identity() if before == after else _conv(before, after, 1)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.conv1(functional.silu(self.norm1(x)))
        return self.nin_shortcut(x) + self.conv2(functional.silu(self.norm2(hidden)))


class AttentionBlock(nn.Module):
    """One head, over the whole clip."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = _norm(width)
        self.q, self.k, self.v, self.proj_out = (_conv(width, width, 1) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        query, key, value = (layer(normed).mT[:, None] for layer in (self.q, self.k, self.v))
        return x + self.proj_out(
            functional.scaled_dot_product_attention(query, key, value)[:, 0].mT
        )


class Halve(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(width, width, 3, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(functional.pad(x, (0, 1)))


class Double(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.repeat_interleave(2, dim=-1))


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _level(before: int, width: int, blocks: int, kernel: int, **resize: nn.Module) -> nn.Module:
    residuals = (
        ResidualBlock(width if index else before, width, kernel) for index in range(blocks)
    )
    return _chain(block=nn.Sequential(*residuals), **resize)


def _middle(width: int, kernel: int) -> nn.Module:
    first, second = (ResidualBlock(width, width, kernel) for _ in range(2))
    return _chain(block_1=first, attn_1=AttentionBlock(width), block_2=second)


def _encoder(sizes: VAESizes) -> nn.Module:
    levels, before = nn.Sequential(), sizes.stem
    for level, width in enumerate(sizes.widths):
        resize = {"downsample": Halve(width)} if level in sizes.halved else {}
        levels.append(_level(before, width, sizes.blocks, sizes.kernel, **resize))
        before = width
    return _chain(
        conv_in=_conv(sizes.bands, sizes.stem, sizes.kernel),
        down=levels,
        mid=_middle(before, sizes.kernel),
        norm_out=_norm(before),
        act_out=nn.SiLU(),
        conv_out=_conv(before, 2 * sizes.channels, sizes.kernel),
    )


def _decoder(sizes: VAESizes) -> nn.Module:
    """Its residual blocks have a kernel of 3, whatever the encoder's have."""
    levels, before = {}, sizes.widths[-1]
    for level, width in reversed(list(enumerate(sizes.widths))):
        resize = {"upsample": Double(width)} if level - 1 in sizes.halved else {}
        levels[str(level)] = _level(before, width, sizes.blocks + 1, 3, **resize)
        before = width
    return _chain(
        conv_in=_conv(sizes.channels, sizes.widths[-1], sizes.kernel),
        mid=_middle(sizes.widths[-1], 3),
        up=_chain(**levels),
        norm_out=_norm(before),
        act_out=nn.SiLU(),
        conv_out=_conv(before, sizes.bands, sizes.kernel),
    )


class VAE(nn.Module):
    """The mel autoencoder. The flow's latents are its own times the checkpoint's `scale_factor`."""

    def __init__(self, sizes: VAESizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.stride = 2 ** len(sizes.halved)  # mel frames a latent frame
        self.encoder, self.decoder = _encoder(sizes), _decoder(sizes)
        self.quant_conv = _conv(2 * sizes.channels, 2 * sizes.channels, 1)
        self.post_quant_conv = _conv(sizes.channels, sizes.channels, 1)

    @classmethod
    def sized_for(cls, weights: Mapping[str, Tensor]) -> "VAE":
        stem, bands, kernel = weights["encoder.conv_in.weight"].shape
        levels = [f"encoder.down.{level}." for level in range(count(weights, "encoder.down."))]
        widths = [len(weights[f"{level}block.0.conv1.weight"]) for level in levels]
        halved = [i for i, level in enumerate(levels) if f"{level}downsample.conv.bias" in weights]
        channels = len(weights["post_quant_conv.weight"])
        blocks = count(weights, "encoder.down.0.block.")
        return cls(VAESizes(bands, channels, stem, widths, blocks, kernel, halved))

    def encode(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, bands, frames) -> the latent's mean and log-variance."""
        mean, log_variance = self.quant_conv(self.encoder(mel)).chunk(2, dim=1)
        return mean, log_variance.clamp(-30, 20)

    def decode(self, latent: Tensor) -> Tensor:
        return self.decoder(self.post_quant_conv(latent))
