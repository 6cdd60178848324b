"""Power and gain in blocks of a tenth of a second, the step of a loudness meter."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

BLOCKS_PER_S = 10
METER_BLOCKS = 4  # ITU-R BS.1770 gates on 400 ms
_RELATIVE_GATE = 0.1
_AT_A_TIME = 2**19  # samples, which keeps the work in the processor's cache
# BS.1770's two stages at 48 kHz, as numerator and denominator: the head's shelf, and a high-pass.
_K_STAGES = (
    (
        (1.53512485958697, -2.69169618940638, 1.19839281085285),
        (1.0, -1.69065929318241, 0.73248077421585),
    ),
    ((1.0, -2.0, 1.0), (1.0, -1.99004745483398, 0.99007225036621)),
)
_K_OFFSET_DB = -0.691  # takes back the stages' gain at 997 Hz


def block_size(rate: int) -> int:
    return round(rate / BLOCKS_PER_S)


def in_blocks(wave: Tensor, size: int) -> list[Tensor]:
    """`wave` in pieces of (channels, blocks, `size`). Silence fills the last block."""
    whole = wave.shape[1] // size * size
    pieces = [wave[:, :whole].unflatten(1, (-1, size))] if whole else []
    if rest := wave.shape[1] - whole:
        pieces.append(functional.pad(wave[:, whole:], (0, size - rest))[:, None])
    return [part for piece in pieces for part in piece.split(_AT_A_TIME // size + 1, dim=1)]


def plain_power(wave: Tensor, size: int) -> np.ndarray:
    """(channels, blocks): the mean square of each `size` samples."""
    norms = [torch.linalg.vector_norm(piece, dim=2) for piece in in_blocks(wave, size)]
    return torch.cat(norms, dim=1).double().square().numpy() / size


def weighted_power(wave: Tensor, rate: int) -> np.ndarray:
    """(channels, blocks): the K-weighted mean square of each block, by Parseval's theorem."""
    size = block_size(rate)
    weights = _k_weights(size, rate)
    spectra = (torch.view_as_real(torch.fft.rfft(piece)) for piece in in_blocks(wave, size))
    return (
        torch.cat([own.flatten(2).square_() @ weights for own in spectra], dim=1).double().numpy()
    )


def gated_mean(power: np.ndarray, floor: float = 0.0) -> float:
    """The mean of blocks' powers as BS.1770 takes it, leaving out pauses. 0 if all is a pause."""
    windows = np.convolve(power, np.full(METER_BLOCKS, 1 / METER_BLOCKS), "valid")
    windows = windows[windows > floor]
    return float(windows[windows > _RELATIVE_GATE * windows.mean()].mean()) if len(windows) else 0.0


def moving_mean(values: np.ndarray, reach: int) -> np.ndarray:
    """The mean of each value and `reach` more either side. The first and last values go on."""
    kernel = np.full(2 * reach + 1, 1 / (2 * reach + 1), values.dtype)
    return np.convolve(np.pad(values, reach, "edge"), kernel, "valid")


def moving_max(values: np.ndarray, reach: int) -> np.ndarray:
    """The greatest of each value and `reach` more either side."""
    values, width = np.pad(values, reach, "edge"), 1
    while step := min(width, 2 * reach + 1 - width):
        values, width = np.maximum(values[:-step], values[step:]), width + step
    return values


def apply_gain(wave: Tensor, gains: np.ndarray, size: int) -> None:
    """Multiply `wave` in place by a gain that is `gains[n]` at sample `n * size`, linear between."""
    count, along = _AT_A_TIME // size + 1, torch.arange(size) / size
    for index, piece in enumerate(wave.split(count * size, dim=1)):
        knots = gains[index * count :][: count + 1]
        if (knots != knots[0]).any():
            own = torch.from_numpy(knots).float()[:, None]
            piece *= torch.addcmul(own[:-1], own.diff(dim=0), along).flatten()[: piece.shape[1]]
        elif knots[0] != 1:
            piece *= float(knots[0])


@lru_cache(maxsize=8)
def _k_weights(size: int, rate: int) -> Tensor:
    """What the squared real and imaginary parts of each bin count for."""
    hertz = np.fft.rfftfreq(size, 1 / rate)
    z = np.exp(1j * math.tau * hertz.clip(max=24_000) / 48_000)
    gain = np.prod([np.polyval(b, z) / np.polyval(a, z) for b, a in _K_STAGES], axis=0)
    weights = np.abs(gain) ** 2 * np.where(hertz < rate / 2, 2, 1) * 10 ** (_K_OFFSET_DB / 10)
    return torch.from_numpy(np.repeat(weights / size**2, 2)).float()
