"""The network that hears notes, drums and instruments in a mix."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from ..layers import RollBlock, fold_time, half_precision, pointwise, unfold_time
from ..rolls import LOW_PITCH, PITCHES
from ..spectrum import pitch_spectrogram

WINDOWS = (1024, 4096, 8192)  # short for attacks, long to tell low notes apart
HARMONIC_SEMITONES = (-12, 0, 12, 19, 24, 28, 31, 36)
BANDS_PER_SEMITONE = 3
PROGRAMS = 128  # General MIDI's
STRIDE = 2
ROWS = PITCHES + 1  # C1 to C8, a piano's top key
TIMBRES = 8
# For each block: how many steps of time it takes as one, the gap between its taps in those, and
# its hidden channels.
Layout = Sequence[Sequence[int]]
FLAT: Layout = tuple((1, gap, 96) for gap in (1, 2, 4, 8, 16, 1))


class Heard(NamedTuple):
    """Logits. Parts are lead, chords and bass."""

    # Sounding and onset; then, of what sounds there: that it is the melody, that it is the bass,
    # that a note of the melody begins, and that its pitch wavers.
    rolls: Tensor  # (batch, 6, ROWS, frames)
    drums: Tensor  # (batch, [kick, snare, cymbal], frames)
    programs: Tensor  # (batch, parts, PROGRAMS)
    timbres: (
        Tensor  # (batch, ROWS, frames / STRIDE, TIMBRES), alike for the notes of one instrument
    )


def spectra(wave: Tensor, tuning: float = 0.0) -> Tensor:
    """(batch, samples) -> (batch, WINDOWS, bands, frames), from an octave below the roll up."""
    semitones = ROWS + HARMONIC_SEMITONES[-1] - HARMONIC_SEMITONES[0]
    bands = (torch.arange(semitones * BANDS_PER_SEMITONE) - 1) / BANDS_PER_SEMITONE
    pitches = LOW_PITCH + HARMONIC_SEMITONES[0] + bands + tuning
    return torch.stack([pitch_spectrogram(wave, size, pitches) for size in WINDOWS], dim=1)


def harmonic(bands: Tensor, semitones: int) -> Tensor:
    """The bands of `spectra`, (batch, WINDOWS, sub-bands, pitch, frames), `semitones` above each pitch."""
    start = semitones - HARMONIC_SEMITONES[0]
    by_pitch = bands.unflatten(2, (-1, BANDS_PER_SEMITONE))
    return by_pitch[:, :, start : start + ROWS].transpose(2, 3)


class Transcriber(nn.Module):
    """Maps `spectra`, with a multiple of 8 frames, to `Heard`. Overall gain does not matter."""

    def __init__(self, width: int = 96, layout: Layout = FLAT) -> None:
        super().__init__()
        self.width, self.layout = width, layout
        inputs = len(WINDOWS) * BANDS_PER_SEMITONE * len(HARMONIC_SEMITONES)
        self.stem = nn.Linear(inputs * STRIDE, width)
        self.register = nn.Parameter(torch.zeros(ROWS, 1, width))
        self.blocks = nn.ModuleList(
            RollBlock(width, gap, ROWS, hidden) for _, gap, hidden in layout
        )
        self.norm = nn.LayerNorm(width)
        self.rolls = nn.Linear(width, 6 * STRIDE)
        self.drums = nn.Sequential(nn.Linear(7 * width, 64), nn.GELU(), nn.Linear(64, 3 * STRIDE))
        self.timbre = nn.Sequential(nn.Linear(width, width), nn.GELU())
        self.programs = nn.Sequential(nn.Linear(width, 192), nn.GELU(), nn.Linear(192, PROGRAMS))
        self.timbres = nn.Linear(width, TIMBRES)
        nn.init.constant_(self.rolls.bias, -3.0)

    def forward(self, bands: Tensor) -> Heard:
        typical = bands[:, 1].square().mean(dim=(1, 2)).sqrt()[:, None, None, None]
        level = torch.log1p(30.0 * bands / (typical + 1e-9)) / 2.0 - 0.7
        # Folding first leaves an eighth as much to reorder as folding the stack of harmonics would.
        semitones = level.unflatten(2, (-1, BANDS_PER_SEMITONE)).transpose(2, 3).flatten(1, 2)
        folded = fold_time(semitones, STRIDE)
        starts = (step - HARMONIC_SEMITONES[0] for step in HARMONIC_SEMITONES)
        stack = torch.cat([folded[:, start : start + ROWS] for start in starts], dim=-1)
        x = pointwise(self.stem, stack) + self.register
        # The first and last layers cost little, and rounding there moves the most notes.
        with half_precision(x.device):
            x = self._through_blocks(x)
        x = self.norm(x)
        rolls = unfold_time(pointwise(self.rolls, x), STRIDE)
        octaves = x[:, :PITCHES].unflatten(1, (7, 12)).mean(dim=2).transpose(1, 2).flatten(2)
        drums = unfold_time(self.drums(octaves)[:, None], STRIDE)[:, :, 0]
        sounding, _, lead, bass = rolls[:, :4, :, ::STRIDE].detach().sigmoid().unbind(1)
        parts = sounding[:, None] ** 2 * torch.stack([lead, (1 - lead) * (1 - bass), bass], dim=1)
        linear, activation = cast(tuple[nn.Linear, nn.GELU], self.timbre)
        timbres = parts.flatten(2) @ activation(pointwise(linear, x)).flatten(1, 2)
        programs = self.programs(timbres / (parts.sum((2, 3))[..., None] + 1.0))
        return Heard(rolls, drums, programs, pointwise(self.timbres, x))

    def _through_blocks(self, x: Tensor) -> Tensor:
        """Coarse blocks see the means of pairs of steps, and what they add goes to both steps."""
        finer: list[tuple[Tensor, Tensor]] = []

        def resampled(x: Tensor, steps: int) -> Tensor:
            while steps > 2 ** len(finer):
                pairs = x.unflatten(2, (-1, 2))
                x = pairs[:, :, :, 0].lerp(pairs[:, :, :, 1], 0.5)
                finer.append((pairs, x))
            while steps < 2 ** len(finer):
                pairs, before = finer.pop()
                x = (pairs + (x - before)[:, :, :, None]).flatten(2, 3)
            return x

        for block, (steps, *_) in zip(self.blocks, self.layout, strict=True):
            x = block(resampled(x, steps))
        return resampled(x, 1)
