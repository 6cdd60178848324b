"""From sound to a sheet of music. It never sees a style."""

import torch
from torch import Tensor
from torch.nn import functional

from ...features.rhythm import STEADY_FRAMES, onset_strength, track_beats
from ...features.rolls import LOW_PITCH, PITCHES, Notes, delayed, find_notes, nearby_max, peaks
from ...features.spectrum import FRAME_RATE_HZ, HOP, peak_offset
from ...features.tempo import best_path
from .latent import PARTS, Sheet, trait_vector
from .palette import DRUMS, INSTRUMENTS
from .transcriber import Heard, Transcriber, harmonic, spectra

_MIN_LEVEL = 0.15
_CHUNK_FRAMES, _HALO_FRAMES = 512, 48
# A note lasts while its probability is over the first, and counts if its mean is over the second.
_SOUNDING, _SURE = 0.3, 0.42
_MIN_NOTE_FRAMES = 3
_ATTACK_FLOOR = 0.08  # a smaller accent is no attack
_ATTACK_LAG_FRAMES = 0.25  # how long after an attack begins its accent peaks
_SWAP_COST = 3.0  # the accents, in all, that make it worth swapping strong beats and backbeats


def encode(transcriber: Transcriber, wave: Tensor, tuning: float) -> tuple[Sheet, Tensor]:
    """Transcribe `wave`, mono at `RATE_HZ`, into an unbatched sheet that plays it as heard.

    Also returns how far from each frame, in frames, an attack there really lies.
    """
    strength = onset_strength(wave)
    accent = _accents(strength)
    heard, amplitude = _listen(transcriber, wave, tuning)
    notes = _note_rolls(heard.rolls, amplitude, accent)
    drums = accent.new_zeros(len(DRUMS), len(accent))
    drums[:3] = peaks(heard.drums, 0.5, 2) * (0.4 + 0.4 * nearby_max(accent, 1))
    traits = _traits(heard.programs, drums)
    del heard, amplitude  # 300 MB of an hour
    pulse = _pulse(accent, track_beats(strength))
    sheet = Sheet(notes, pulse, as_played(notes), drums, traits[:, None].expand(-1, len(accent)))
    exact = peak_offset(delayed(strength, 1), strength, delayed(strength, -1))
    return sheet, exact * peaks(accent, _ATTACK_FLOOR, 2) - _ATTACK_LAG_FRAMES


def as_played(notes: Tensor) -> Tensor:
    """`Sheet.played` for a performance that leaves every note as it is."""
    level, onset, role = notes
    held = (level > 0) & torch.stack([role > 0, role == 0, role < 0])
    played = level.expand(7, *level.shape).clone()  # filled in place, to spare two copies
    played[:3], played[3:6] = held, held
    played[3:6] *= onset
    return played


def _listen(transcriber: Transcriber, wave: Tensor, tuning: float) -> tuple[Heard, Tensor]:
    """Probabilities, and the amplitude at each pitch, a chunk at a time to bound memory."""
    frames = len(wave) // HOP + 1
    rolls, amplitude = torch.empty(4, PITCHES, frames), torch.empty(PITCHES, frames)
    drums, programs = torch.empty(3, frames), []
    for start in range(0, frames, _CHUNK_FRAMES):
        first, count = max(0, start - _HALO_FRAMES), min(_CHUNK_FRAMES, frames - start)
        chunk = wave[None, first * HOP : (start + count + _HALO_FRAMES) * HOP]
        bands = spectra(chunk.to(transcriber.register.device), tuning)
        heard = transcriber(functional.pad(bands, (0, bands.shape[-1] % 2)))
        keep = slice(start - first, start - first + count)
        here, roll = slice(start, start + count), heard.rolls[0, ..., keep].sigmoid()
        rolls[..., here], drums[:, here] = roll, heard.drums[0, :, keep].sigmoid()
        programs.append(heard.programs[0].softmax(dim=-1) * roll[0].sum())
        root, octave = (harmonic(bands, step)[0, 1, ..., keep].amax(dim=0) for step in (0, 12))
        amplitude[:, here] = root + 0.3 * torch.minimum(octave, 3 * root)
    return Heard(rolls, drums, torch.stack(programs).sum(0).cpu()), amplitude


def _smooth(row: Tensor, reach: int) -> Tensor:
    return functional.avg_pool1d(row[None], 2 * reach + 1, 1, reach, count_include_pad=False)[0]


def _accents(strength: Tensor) -> Tensor:
    """How much each frame's attack stands out, from 0 to 1 for the strongest around it."""
    rise = (strength - 0.8 * _smooth(strength, FRAME_RATE_HZ // 4)).clamp(min=0)
    strongest = _smooth(nearby_max(rise, 2 * FRAME_RATE_HZ), FRAME_RATE_HZ)
    return (rise / strongest.clamp(min=1.0)).clamp(max=1)


def _snap(frames: Tensor, accent: Tensor, reach: int) -> Tensor:
    """Move each of `frames` to the strongest attack within `reach`, if there is one."""
    moves = torch.arange(-reach, reach + 1)
    options = (frames[:, None] + moves).clamp(0, len(accent) - 1)
    pull = (accent * peaks(accent, _ATTACK_FLOOR, 2))[options] * (1 - moves.abs() / (2 * reach))
    return options.gather(1, (pull + 1e-3 * (moves == 0)).argmax(dim=1, keepdim=True))[:, 0]


def _note_rolls(rolls: Tensor, amplitude: Tensor, accent: Tensor) -> Tensor:
    """`Sheet.notes`. Levels are relative to the loudest notes of the surrounding seconds."""
    sounding, onset, lead, bass = rolls
    loudest = (amplitude * (sounding > _SOUNDING)).amax(dim=0)
    reference = _smooth(nearby_max(loudest, FRAME_RATE_HZ // 2), FRAME_RATE_HZ)
    level = (amplitude / (reference + 0.003 * loudest.max() + 1e-12)).sqrt().clamp(max=1)

    struck = peaks(onset, 0.4, 3)
    held = (sounding > _SOUNDING) | struck | delayed(struck, 1)
    notes = find_notes(held, struck)
    sure = (notes.mean(sounding) > _SURE) & (notes.mean(level) > _MIN_LEVEL)
    notes = notes.where(sure & (notes.frames >= _MIN_NOTE_FRAMES))
    role = _roles(notes, notes.mean(lead), notes.mean(bass), level)

    # Notes that begin together in the recording should begin together in the result.
    start = _snap(notes.start, accent, reach=2)
    notes = Notes(notes.row, start, (notes.start + notes.frames - start).clamp(min=1))
    note, row, frame = notes.cells()
    out = level.new_zeros(3, *level.shape)
    out[0, row, frame] = level[row, frame].clamp(min=_MIN_LEVEL)
    out[1, notes.row, notes.start] = 1.0
    out[2].view(-1).scatter_reduce_(
        0, row * level.shape[1] + frame, role[note], "amax", include_self=False
    )
    return out


def _roles(notes: Notes, lead: Tensor, bass: Tensor, level: Tensor) -> Tensor:
    """1 for each note of the tune, -1 for the bass, else 0. The tune is one line at a time."""
    is_bass = (bass > 0.5) & (notes.row + LOW_PITCH < 57)
    claim = (lead + 0.6 * notes.mean(level) + 0.8 * notes.row / PITCHES) * ~is_bass
    note, row, frame = notes.cells()
    claims = torch.zeros_like(level).index_put((row, frame), claim[note])
    leads = notes.mean((claims >= claims.amax(dim=0)).float()) > 0.5
    return (leads & ~is_bass & (notes.row + LOW_PITCH >= 48)).float() - is_bass.float()


def _pulse(accent: Tensor, beats: Tensor) -> Tensor:
    """`Sheet.pulse`. Alternate beats are strong: whichever half has the stronger attacks."""
    pulse = accent.new_zeros(5, len(accent))
    pulse[0] = accent
    if len(beats) < 2:
        return pulse
    # A beat beyond each end gives the first and last bars their subdivisions.
    beats = torch.cat([2 * beats[:1] - beats[1:2], beats, 2 * beats[-1:] - beats[-2:-1]])
    gaps = beats.diff()

    def mark(row: int, frames: Tensor, reach: int) -> None:
        frames = frames[(frames >= 0) & (frames < len(accent))]
        pulse[row, _snap(frames, accent, reach)] = 1.0

    force = nearby_max(accent, 2)[beats.clamp(0, len(accent) - 1)]
    halves = torch.arange(len(beats)) % 2
    if len(accent) <= STEADY_FRAMES:
        strong = halves == int(force[1::2].mean() > force[0::2].mean())
        usual = gaps.median().expand(len(gaps))
    else:  # a new song, or a bar of odd length, may change which half is strong
        gains = functional.one_hot(halves, 2) * force[:, None]
        strong = halves == best_path(gains, _SWAP_COST * (1 - torch.eye(2)))
        usual = gaps
    mark(1, beats[strong], 2)
    mark(2, beats[~strong], 2)
    # The wide reach lets an eighth find a swung note.
    eighths, reaches = beats[:-1] + (gaps + 1) // 2, ((usual + 5) // 6).clamp(min=2)
    for reach in reaches.unique().tolist():
        mark(3, eighths[reaches == reach], reach)
    mark(4, torch.cat([beats[:-1] + (gaps * quarter + 2) // 4 for quarter in (1, 3)]), 1)
    return pulse


def _traits(programs: Tensor, drums: Tensor) -> Tensor:
    """The instruments nearest to the General MIDI programs that were heard, and any drums."""
    names = [name for name, instrument in INSTRUMENTS.items() if instrument.program is not None]
    ours = torch.tensor([INSTRUMENTS[name].program for name in names])
    theirs = torch.arange(programs.shape[1])[:, None]
    # Programs come in families of eight.
    nearest = ((theirs - ours).abs() + 8 * (theirs // 8 != ours // 8)).argmin(dim=1)
    votes = torch.zeros(len(PARTS), len(ours)).index_add(1, nearest, programs)
    choices = {
        part: names[best] for part, best in zip(PARTS, votes.argmax(1).tolist(), strict=True)
    }
    hits_per_s = float(drums.count_nonzero()) * FRAME_RATE_HZ / drums.shape[1]
    return trait_vector({**choices, "groove": "rock" if hits_per_s > 1.5 else "none"})
