"""The starter's flow: from a noisy latent and a prompt to the expected clean latent."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ...features.layers import half_precision
from .band import MANNERS, REACH_FRAMES, Band, evidence
from .director import Director, softmax_by_trait
from .latent import AMPLITUDES, TRAIT_FRAMES, Sheet, by_trait, overall_traits, pack, unpack

Prompts = Sequence[tuple[Tensor, float]]  # text tokens, (1, length, width), and their weights
_CHUNK_FRAMES = 640
# Torch keeps about 6 MB of compiled kernels for each length that the band has been given, so
# chunks are padded to a multiple of this, which leaves a dozen lengths.
_LENGTH_STEP = 64


def denoise(band: Band, director: Director, x: Tensor, sigma: float, prompts: Prompts) -> Tensor:
    """The mean clean latent behind `x`, (1, rows, frames). The velocity is (x - mean) / sigma."""
    # Traits are chosen once for all of `x`, which keeps one band from the first bar to the last.
    device = band.register.device  # only a chunk at a time goes there
    noisy_traits = overall_traits(x).to(device)
    seen = evidence(noisy_traits, sigma, AMPLITUDES[-1] * math.sqrt(TRAIT_FRAMES))
    traits = torch.stack(
        [weight * softmax_by_trait(director(seen, tokens) + seen) for tokens, weight in prompts]
    ).sum(dim=0)
    manners = torch.cat([by_trait(traits)[trait] for trait in MANNERS], dim=-1)

    clean = torch.empty_like(x)
    for start in range(0, x.shape[-1], _CHUNK_FRAMES):
        first = max(0, start - REACH_FRAMES)
        chunk = x[..., first : start + _CHUNK_FRAMES + REACH_FRAMES].to(device)
        noisy = unpack(functional.pad(chunk, (0, -chunk.shape[-1] % _LENGTH_STEP)))
        with half_precision(device):
            logits, levels, drums = band(noisy, manners, traits.new_full((1,), sigma))
        sheet = Sheet(
            notes=_shrink(noisy.notes, sigma, AMPLITUDES[0]),
            pulse=_shrink(noisy.pulse, sigma, AMPLITUDES[1]),
            played=torch.cat([logits.sigmoid(), levels], dim=1),
            drums=drums,
            traits=traits[..., None].expand_as(noisy.traits),
        )
        kept = clean[..., start : start + _CHUNK_FRAMES]
        kept.copy_(pack(sheet).narrow(-1, start - first, kept.shape[-1]))
    return clean


def _shrink(noisy: Tensor, sigma: float, amplitude: float) -> Tensor:
    """Denoise the tune's own rows, which no style changes: mostly 0, and otherwise kept as seen."""
    noise, signal = (sigma / amplitude) ** 2, 0.3 * (1 - sigma) ** 2
    kept = signal / (signal + noise)
    log_odds = kept * noisy.square() / (2 * noise) + 0.5 * math.log(noise / (signal + noise)) - 3
    return log_odds.sigmoid() * noisy * (0.3 * (1 - sigma) / (signal + noise))
