"""The half of the flow that decides what each part plays, given the tune and the traits."""

import torch
from torch import Tensor, nn

from ...features.layers import RollBlock, fold_time, unfold_time
from ...features.rolls import PITCHES
from .latent import AMPLITUDES, Sheet
from .palette import DRUMS, TRAITS

MANNERS = ("lead_manner", "chord_manner", "bass_manner", "register", "balance", "groove")
STRIDE = 4
REACH_FRAMES = 16 * STRIDE  # no output depends on anything further away
_ROLL_GAPS, _TIME_GAPS = (1, 2, 4, 1, 2, 1), (1, 1, 2)
_LEVEL_VARIANCE = 0.003  # of a level about the network's guess


class Band(nn.Module):
    """Estimates a clean sheet's `played` and `drums` from a noisy one."""

    def __init__(self, width: int = 96, time_width: int = 128) -> None:
        super().__init__()
        options = sum(len(TRAITS[trait]) for trait in MANNERS)
        self.manners = nn.Sequential(
            nn.Linear(options + 2, time_width), nn.GELU(), nn.Linear(time_width, time_width)
        )
        self.time_stem = nn.Linear((6 + len(DRUMS)) * STRIDE, time_width)
        self.time_blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(time_width, 2 * time_width, 3, padding=gap, dilation=gap), nn.GLU(dim=1)
            )
            for gap in _TIME_GAPS
        )
        self.drums = nn.Sequential(
            nn.Linear(time_width, 256), nn.GELU(), nn.Linear(256, len(DRUMS) * STRIDE)
        )
        self.steer = nn.Linear(time_width, len(_ROLL_GAPS) * 2 * width)
        self.stem = nn.Linear(13 * STRIDE, width)
        self.register = nn.Parameter(0.1 * torch.randn(PITCHES, 1, width))
        self.blocks = nn.ModuleList(RollBlock(width, gap) for gap in _ROLL_GAPS)
        self.norm = nn.LayerNorm(width)
        self.played = nn.Linear(width, 7 * STRIDE)

    def forward(
        self, noisy: Sheet, manners: Tensor, sigma: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Logits of held and struck, then the levels of notes and of drums.

        `manners` is (batch, options), `sigma` (batch,), and the frames a multiple of `STRIDE`.
        """
        roll_sigma, row_sigma = sigma[:, None, None, None], sigma[:, None, None]
        level, onset, role = _estimate(noisy.notes, roll_sigma, AMPLITUDES[0]).split(1, dim=1)
        sounding = (10 * level - 0.4).clamp(0, 1)
        tune = [level, onset, sounding, role.clamp(min=0), role.clamp(max=0), level * role]
        rolls = torch.cat([*tune, _estimate(noisy.played, roll_sigma, AMPLITUDES[2])], dim=1)
        rows = [
            _estimate(noisy.pulse, row_sigma, AMPLITUDES[1]),
            sounding.amax(dim=2),
            _estimate(noisy.drums, row_sigma, AMPLITUDES[3]),
        ]
        t = self.time_stem(fold_time(3 * torch.cat(rows, dim=1)[:, :, None], STRIDE))[:, 0]
        t = (
            t
            + self.manners(torch.cat([3 * manners, sigma[:, None], sigma[:, None] ** 4], 1))[
                :, None
            ]
        )
        for block in self.time_blocks:
            t = t + block(t.transpose(1, 2)).transpose(1, 2)
        drums = unfold_time(self.drums(t)[:, None], STRIDE)[:, :, 0].float()

        x = self.stem(fold_time(2 * rolls, STRIDE)) + self.register
        steers = self.steer(t)[:, None].chunk(len(self.blocks), dim=-1)
        for block, steer in zip(self.blocks, steers, strict=True):
            x = block(x, steer)
        played = unfold_time(self.played(self.norm(x)), STRIDE).float()
        # The network gives the prior; Bayes' rule adds what each noisy cell says of itself.
        logits = 3 * played[:, :6] - 4 + evidence(noisy.played[:, :6], roll_sigma, AMPLITUDES[2])
        levels = _update(0.2 * played[:, 6:], noisy.played[:, 6:], roll_sigma, AMPLITUDES[2])
        return logits, levels, _update(0.2 * drums, noisy.drums, row_sigma, AMPLITUDES[3])


def evidence(noisy: Tensor, sigma: Tensor | float, amplitude: float) -> Tensor:
    """The log likelihood ratio of a clean value of 1 against one of 0."""
    return (1 - sigma) * (noisy - (1 - sigma) / 2) * (amplitude / sigma) ** 2


def _update(
    guess: Tensor | float,
    noisy: Tensor,
    sigma: Tensor,
    amplitude: float,
    variance: float = _LEVEL_VARIANCE,
) -> Tensor:
    """The mean of a clean value that was normal about `guess`, once `noisy` has been seen."""
    gain = (1 - sigma) * variance / ((1 - sigma) ** 2 * variance + (sigma / amplitude) ** 2)
    return guess + gain * (noisy - (1 - sigma) * guess)


def _estimate(noisy: Tensor, sigma: Tensor, amplitude: float) -> Tensor:
    """A first guess at a clean field, which fades to 0 where noise has drowned it."""
    return _update(0.0, noisy, sigma, amplitude, variance=0.1)
