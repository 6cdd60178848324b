"""The key of a piece."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from ..chords import PITCH_CLASSES
from .agreement import Answer
from .chroma import relative_chroma
from .spectrum import pitch_spectrogram, tuning_semitones

# The share of the time that each degree sounds (Albrecht and Shanahan, 2013).
_PROFILES = {
    "major": (0.238, 0.006, 0.111, 0.006, 0.137, 0.094, 0.016, 0.214, 0.009, 0.080, 0.008, 0.081),
    "minor": (0.220, 0.006, 0.104, 0.123, 0.019, 0.103, 0.012, 0.214, 0.062, 0.022, 0.061, 0.052),
}
_KEYS = [f"{tonic} {mode}" for mode in _PROFILES for tonic in PITCH_CLASSES]
# Major and Mixolydian count as major; natural minor, harmonic minor and Dorian as minor.
_SCALES = (
    (0, 2, 4, 5, 7, 9, 11),
    (0, 2, 4, 5, 7, 9, 10),
    (0, 2, 3, 5, 7, 8, 10),
    (0, 2, 3, 5, 7, 8, 11),
    (0, 2, 3, 5, 7, 9, 10),
)
_CHORD_SHARES = (0.25, 0.1, 0.05, 0.2, 0.2, 0.15, 0.05)  # of the chord on each degree
# What each step of the scale above a chord's root says for that chord, in each row of `_notes`.
# Fitted to composed pieces, chorales and dance tunes.
_CHORD_STEPS = (
    (1.6, 0.8, 2.0, 0.3, 1.8, 0.2, 1.7),
    (0.9, 0.5, 0.2, -0.2, -0.6, 0.4, 0.4),
    (1.7, 0.6, -0.5, 0.3, 0.0, -0.4, 0.0),
    (1.9, 0.1, 0.8, -0.7, 1.7, -1.8, -0.8),
)
_FLAT = 0.6  # pitch classes whose levels differ by less than this are mostly noise or drums
_MIN_HALF_SECONDS = 5
_ENOUGH = 0.55


def read_key(waves: Sequence[Tensor]) -> tuple[Answer[str], float]:
    """The key of mono excerpts at `RATE_HZ`, and the agreement on its mode alone.

    Each of four overlapping halves is one reading: less might hold only a chord or two.
    """
    notes = torch.cat([_notes(wave) for wave in waves], dim=2)
    chroma, count = notes[0], notes.shape[2]
    # Pieces tend to begin and end on their tonic.
    ends = _centred(chroma[:, :3].sum(dim=1)) + _centred(chroma[:, -5:].sum(dim=1))
    best = int((_fits(notes) + 0.5 * ends.repeat(2)).argmax())
    halves = [(torch.arange((count + 1) // 2) + start * count // 4) % count for start in range(4)]
    odds = torch.stack([_fits(notes[..., half]).softmax(dim=0) for half in halves])
    odds = odds.mean(dim=0) * (count >= _MIN_HALF_SECONDS)
    mode_agreement = float(odds.view(2, 12)[best // 12].sum())
    return Answer(_KEYS[best], float(odds[best]), _ENOUGH), mode_agreement


def _notes(wave: Tensor) -> Tensor:
    """(4, 12, half seconds): the pitch classes of all the notes, the bass, and two low registers."""
    pitches = torch.arange(24.0, 108.0)[:, None]
    level = pitch_spectrogram(wave, 8192, pitches[:, 0] + tuning_semitones(wave))
    # Averaging square roots favours a held note over a drum's thud.
    level = functional.avg_pool1d(level.sqrt(), 50, 25, 25).square()
    around = functional.avg_pool1d(level.T, 3, 1, 1, count_include_pad=False).T
    level = relative_chroma((level - around).clamp(min=0))
    rows = [
        # A note's third partial would pass for the fifth of a chord.
        (level - functional.pad(level, (0, 0, 19, -19))).clamp(min=0) ** 0.55,
        (level - 0.03).clamp(min=0) * torch.sigmoid((50 - pitches) / 4),
        *(level**0.45 * torch.exp(-0.5 * ((pitches - middle) / 7) ** 2) for middle in (42, 56)),
    ]
    chroma, bass, *registers = torch.stack(rows).unflatten(1, (-1, 12)).sum(dim=1)
    registers = [register / (register.norm(dim=0) + 0.4) for register in registers]
    return torch.stack([relative_chroma(chroma), bass / (bass.amax(dim=0) + 0.25), *registers])


def _fits(notes: Tensor) -> Tensor:
    """A logit for each of `_KEYS`. The roots of chords part the keys that share their notes."""
    chroma, has_bass = notes[0], notes[1].amax(dim=0).mean()
    rows = torch.cat([_centred(chroma.T).T[None], notes[1:]])
    rows = rows + 0.3 * (rows.roll(1, dims=2) + rows.roll(-1, dims=2))
    degrees = _transposed(functional.one_hot(torch.tensor(_SCALES), 12).float())
    steps = torch.stack([degrees.roll(-step, dims=2) for step in range(7)])
    templates = torch.einsum("rn,nksdc->ksdrc", torch.tensor(_CHORD_STEPS), steps)
    chords = templates.flatten(3) @ rows.flatten(0, 1)  # (tonic, scale, degree, time)
    in_scale = chords.logsumexp(dim=2).mean(dim=-1)
    usual = (torch.tensor(_CHORD_SHARES) @ chords.softmax(dim=2)).log().mean(dim=-1)
    total = chroma.sum(dim=1)
    heard = _centred(total)
    # With no bass the roots are guesses, and how long each degree sounds counts for more.
    scales = (
        17 * (0.5 + has_bass) * usual + 7 * in_scale + 10 * _centred(degrees.sum(dim=2)) @ heard
    )
    modes = torch.cat([scales[:, :2].logsumexp(dim=1), scales[:, 2:].logsumexp(dim=1)])
    contrast = (total.std() / (_FLAT * total.mean() + 1e-9)).clamp(max=1)
    return contrast * (modes + (7.5 - 11 * has_bass).clamp(min=0) * (_profiles() @ heard))


def _profiles() -> Tensor:
    """(keys, 12)."""
    return _centred(_transposed(torch.tensor([*_PROFILES.values()])).transpose(0, 1).flatten(0, 1))


def _transposed(classes: Tensor) -> Tensor:
    """(..., 12) from C -> (12, ..., 12), from each tonic."""
    return torch.stack([classes.roll(step, dims=-1) for step in range(12)])


def _centred(classes: Tensor) -> Tensor:
    return functional.normalize(classes - classes.mean(dim=-1, keepdim=True), dim=-1)
