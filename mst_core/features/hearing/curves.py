"""The slides and vibrato of a melody's notes."""

import torch
from torch import Tensor
from torch.nn import functional

from ...leadsheet import Note
from ..rolls import LOW_PITCH, Notes
from ..spectrum import HOP, RATE_HZ, peak_offset, pitch_to_hz

_WINDOW, _FFT = 1024, 2048  # a longer window would average the vibrato away
_OFFSETS = torch.linspace(-2, 2, 21)  # semitones from the note
_PARTIALS = torch.arange(1, 9)
_PART_FRAMES = 4000
_STEADY = 0.06  # a note that strays less than this many semitones has no curve
_LEAST_WAVERING = 0.5
_LARGEST_STEP = 0.9  # a longer jump from frame to frame is another instrument's partial


def with_curves(
    melody: list[Note], line: Notes, wavers: Tensor, wave: Tensor, tuning: float
) -> list[Note]:
    """Add a pitch curve to each note of `melody` that `wavers`. `line` holds the notes' frames.

    A frame's pitch is the one near its note whose partials are strongest together.
    """
    moves = line.mean(wavers) > _LEAST_WAVERING
    moving = line.where(moves)
    if not moves.any():
        return melody
    _, row, frame = moving.cells()
    parts = zip(
        frame.split(_PART_FRAMES), (row + LOW_PITCH + tuning).split(_PART_FRAMES), strict=True
    )
    offsets = torch.cat([_offsets(_windows(wave, frames), pitches) for frames, pitches in parts])
    curved = list(melody)
    for index, own in zip(
        moves.nonzero()[:, 0].tolist(), offsets.split(moving.frames.tolist()), strict=True
    ):
        curved[index] = melody[index]._replace(curve=_curve(own.tolist()))
    return curved


def _windows(wave: Tensor, frames: Tensor) -> Tensor:
    """(frames, `_WINDOW`), centred on them. Only the stretch that they span is copied."""
    first, end = int(frames.min()) * HOP - _WINDOW // 2, int(frames.max()) * HOP + _WINDOW // 2
    padded = functional.pad(wave[max(0, first) : end], (max(0, -first), _WINDOW))
    return padded.unfold(0, _WINDOW, HOP)[frames - frames.min()]


def _offsets(windows: Tensor, pitches: Tensor) -> Tensor:
    spectra = torch.fft.rfft(windows * torch.hann_window(_WINDOW), _FFT).abs()
    hertz = pitch_to_hz(pitches[:, None, None] + _OFFSETS[:, None]) * _PARTIALS
    bins = (hertz * (_FFT / RATE_HZ)).flatten(1).clamp(max=_FFT // 2 - 1)
    below, above = (spectra.gather(1, bins.long() + step) for step in (0, 1))
    salience = torch.lerp(below, above, bins.frac()).view_as(hertz).sqrt().sum(dim=2)
    best = (
        (salience * (1 - 0.04 * _OFFSETS.square()))
        .argmax(dim=1, keepdim=True)
        .clamp(1, len(_OFFSETS) - 2)
    )
    around = (salience.gather(1, best + step) for step in (-1, 0, 1))
    return (_OFFSETS[best] + peak_offset(*around) * (_OFFSETS[1] - _OFFSETS[0]))[:, 0]


def _curve(offsets: list[float]) -> tuple[float, ...]:
    """Followed outwards from the most typical frame, passing over jumps."""
    middle = sorted(offsets)[len(offsets) // 2]
    anchor = offsets.index(middle)
    for step, stop in ((1, len(offsets)), (-1, -1)):
        reach = _LARGEST_STEP
        for frame in range(anchor + step, stop, step):
            if abs(offsets[frame] - offsets[frame - step]) > reach:
                offsets[frame], reach = offsets[frame - step], reach + 0.1
            else:
                reach = _LARGEST_STEP
    return tuple(round(x, 2) for x in offsets) if max(map(abs, offsets)) > _STEADY else ()
