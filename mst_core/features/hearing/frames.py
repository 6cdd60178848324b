"""What the transcriber hears in each frame of a whole recording."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...audio.cores import side_by_side
from ..rolls import PITCHES, delayed, nearby_max, smoothed
from ..spectrum import FRAME_RATE_HZ, HOP
from .transcriber import BANDS_PER_SEMITONE, ROWS, STRIDE, TIMBRES, Transcriber, harmonic, spectra

_CHUNK_FRAMES, _HALO_FRAMES = 560, 40
_SHAPE_FRAMES = (
    64  # chunks are padded to a multiple, as oneDNN keeps kernels for each shape it meets
)
BANDS = 22  # half octaves
SOUNDING = 0.3  # a note lasts while its probability is over this
RHYTHM_CUES, HARMONY_CUES = 26 + 2 * BANDS, 8
DRUM_CUES, SPECTRAL_CUES = slice(23, 26), slice(26, None)  # of those for rhythm


class Transcript(NamedTuple):
    """Probabilities and levels. The first six are the transcriber's rolls, (ROWS, frames)."""

    sounding: Tensor
    onset: Tensor
    lead: Tensor
    bass: Tensor
    entry: Tensor
    wavers: Tensor
    amplitude: Tensor  # (ROWS, frames)
    level: Tensor  # its square root, beside the loudest notes of the surrounding seconds
    drums: Tensor  # ([kick, snare, cymbal], frames)
    bands: Tensor  # (half octaves, frames) amplitudes, through the shortest window
    timbres: Tensor  # (ROWS, frames / STRIDE, TIMBRES)
    programs: Tensor  # (parts, PROGRAMS) votes


def transcribe(transcriber: Transcriber, wave: Tensor, tuning: float) -> Transcript:
    """Run the transcriber on a mono wave at `RATE_HZ`, a chunk at a time to bound memory."""
    frames = len(wave) // HOP + 1
    rolls, amplitude = torch.empty(6, ROWS, frames), torch.empty(ROWS, frames)
    drums, bands = torch.empty(3, frames), torch.empty(BANDS, frames)
    timbres = torch.empty(ROWS, (frames + 1) // STRIDE, TIMBRES, dtype=torch.float16)

    @torch.inference_mode()
    def fill(start: int) -> Tensor:
        """Write down one chunk, and return its votes for the programs."""
        first, count = max(0, start - _HALO_FRAMES), min(_CHUNK_FRAMES, frames - start)
        chunk = wave[None, first * HOP : (start + count + _HALO_FRAMES) * HOP - 1]
        spectrum = spectra(chunk.to(transcriber.register.device), tuning)
        heard = transcriber(functional.pad(spectrum, (0, -spectrum.shape[-1] % _SHAPE_FRAMES)))
        keep = slice(start - first, start - first + count)
        here, roll = slice(start, start + count), heard.rolls[0, ..., keep].sigmoid()
        rolls[..., here], drums[:, here] = roll, heard.drums[0, :, keep].sigmoid()
        timbres[:, start // STRIDE : (here.stop + 1) // STRIDE] = heard.timbres[
            0, :, keep.start // STRIDE : (keep.stop + 1) // STRIDE
        ]
        root, octave = (harmonic(spectrum, step)[0, 1, ..., keep].amax(dim=0) for step in (0, 12))
        amplitude[:, here] = root + 0.3 * torch.minimum(octave, 3 * root)
        short = spectrum[0, 0, : BANDS * 6 * BANDS_PER_SEMITONE, keep]
        bands[:, here] = short.unflatten(0, (BANDS, -1)).mean(dim=1)
        return heard.programs[0].softmax(dim=-1) * roll[0].sum()

    programs = side_by_side(fill, range(0, frames, _CHUNK_FRAMES))
    loudest = (amplitude * (rolls[0] > SOUNDING)).amax(dim=0)
    reference = smoothed(nearby_max(loudest, FRAME_RATE_HZ // 2), FRAME_RATE_HZ)
    level = (amplitude / (reference + 0.003 * loudest.max() + 1e-12)).sqrt_().clamp_(max=1)
    votes = torch.stack(programs).sum(dim=0).cpu()
    return Transcript._make([*rolls, amplitude, level, drums, bands, timbres, votes])


def cues(heard: Transcript) -> tuple[Tensor, Tensor]:
    """What tells the beat and the chords: (RHYTHM_CUES, frames) and (HARMONY_CUES, 12, frames)."""

    def by_octave(roll: Tensor) -> Tensor:
        return roll[:PITCHES].unflatten(0, (-1, 12))

    played, struck = by_octave(heard.sounding * heard.level), by_octave(heard.onset * heard.level)
    typical = smoothed(heard.bands.square().mean(dim=0), 2 * FRAME_RATE_HZ).sqrt()
    loudness = torch.log1p(30 * heard.bands / (typical + 0.01 * typical.max() + 1e-9)) / 3
    rhythm = [
        by_octave(heard.onset).sum(dim=1).log1p(),
        1.5 * struck.sum(dim=1).log1p(),
        played.sum(dim=1).log1p(),
        2 * (heard.entry * heard.lead).amax(dim=0, keepdim=True),
        2 * (heard.onset * heard.bass).amax(dim=0, keepdim=True),
        2 * heard.drums,
        loudness - 0.5,
        4 * (loudness - delayed(loudness, 2)).clamp(min=0),
    ]
    raw = by_octave(heard.level.square())
    harmony = [
        played[:2].sum(dim=0),
        played[2],
        played[3:].sum(dim=0),
        (played * by_octave(heard.bass)).sum(dim=0),
        (played * by_octave(heard.lead)).sum(dim=0),
        struck.sum(dim=0),
        raw[:2].sum(dim=0) / 2,
        raw[2:].sum(dim=0) / 2,
    ]
    return torch.cat(rhythm), 2 * torch.stack(harmony)
