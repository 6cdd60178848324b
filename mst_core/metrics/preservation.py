"""What a result kept of its source, frame by frame: notes (CCS), pitch (F0-PCC) and rhythm."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor

from ..features.chroma import CHROMA_RATE_HZ, chromagram
from ..features.spectrum import FRAME_RATE_HZ
from ..types import Score
from .likeness import floored
from .pitch import track_pitch
from .wording import AGAINST

SILENT_SOURCE, SILENT_RESULT = "the source is silent", "the result is silent"
SHIFTED = f"{AGAINST}the source shifted in time"
BASELINED = ("melody_kept", "rhythm_kept", "chroma_similarity", "f0_pcc")
_CHROMA, _PYIN = "constant-Q chroma, 22050 Hz, hop 512", "pYIN, 65.4 to 2093 Hz, hop 512"
_ONSETS = "log-mel flux, 50 frames a second"
SHIFTS = (0.236, 0.382, 0.618, 0.764)  # of the length; golden sections avoid whole phrases
_FEWEST_VOICED = 10  # frames, a quarter of a second
_FLAT_SEMITONES = 0.11  # a held note wavers by one of the tracker's steps


class Tracks(NamedTuple):
    """One recording, frame by frame."""

    chroma: Tensor  # (12, frames) at `CHROMA_RATE_HZ`
    audible: Tensor  # (frames,), likewise
    f0_hz: Tensor  # (frames,), likewise; NaN where unvoiced
    onsets: Tensor  # (frames,) at `FRAME_RATE_HZ`

    def during(self, start_s: float, end_s: float) -> "Tracks":
        pitched = (during(values, CHROMA_RATE_HZ, start_s, end_s) for values in self[:3])
        return Tracks._make([*pitched, during(self.onsets, FRAME_RATE_HZ, start_s, end_s)])

    def shifted(self, share: float) -> "Tracks":
        """A copy with `share` of its length moved from the end to the start."""
        return Tracks._make(values.roll(round(share * values.shape[-1]), -1) for values in self)


def frame_tracks(wave: Tensor, mel_db: Tensor) -> Tracks:
    """The chroma, pitch and onsets of a mono wave at `RATE_HZ`. `mel_db` must have no floor."""
    chroma, level_db = chromagram(wave), floored(mel_db, range_db=70)
    onsets = level_db.diff(prepend=level_db[:, :1]).clamp(min=0).mean(dim=0)
    return Tracks(chroma, audible_frames(chroma), track_pitch(wave), onsets)


def audible_frames(chroma: Tensor) -> Tensor:
    return chroma.amax(dim=0) > 1e-4 * chroma.max()


def during(values: Tensor, rate_hz: float, start_s: float, end_s: float) -> Tensor:
    return values[..., round(start_s * rate_hz) : round(end_s * rate_hz)]


def kept_scores(source: Tracks, result: Tracks) -> dict[str, Score]:
    """Over the time that both last."""
    scores = [
        chroma_similarity(source.chroma, result.chroma, source.audible, centred=True),
        rhythm_kept(source.onsets, result.onsets),
        chroma_similarity(source.chroma, result.chroma, source.audible, centred=False),
        *f0_correlation(source.f0_hz, result.f0_hz),
    ]
    return {score.name: score for score in scores}


def shifts_of(source: Tracks) -> Iterable[Tracks]:
    """Stand-ins for another piece. They keep the source's key, so they are harder to beat."""
    return (source.shifted(share) for share in SHIFTS)


def with_baselines(
    source: Tracks, result: Tracks, others: Iterable[Tracks], note: str
) -> dict[str, Score]:
    """`kept_scores`, each beside its mean with `others` in the source's place."""
    scores, wrong = kept_scores(source, result), [kept_scores(other, result) for other in others]
    for name in BASELINED:
        shuffled = mean_defined(found[name].value for found in wrong)
        if scores[name].value is not None and shuffled is not None:
            scores[name] = replace(scores[name], shuffled=shuffled, note=note)
    return scores


def mean_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


def chroma_similarity(source: Tensor, result: Tensor, audible: Tensor, *, centred: bool) -> Score:
    """The mean cosine of two (12, frames) chromagrams, over the frames `audible` in the source.

    Plain, it is the paper's CCS, on which even noise scores about 0.8. With each frame's mean
    removed first, noise and unrelated music score near 0.
    """
    name, pair = "melody_kept" if centred else "chroma_similarity", _together(source, result)
    pair = pair - pair.mean(dim=1, keepdim=True) if centred else pair
    lengths = pair.square().sum(dim=1).sqrt().clamp(min=1e-12)
    cosines = (pair[0] * pair[1]).sum(dim=0) / (lengths[0] * lengths[1])
    if not len(cosines := cosines[audible[: len(cosines)]]):
        return Score(name, None, SILENT_SOURCE)
    return Score(name, float(cosines.mean()), model=_CHROMA, size=1)


def f0_correlation(source_hz: Tensor, result_hz: Tensor) -> tuple[Score, Score]:
    """F0-PCC, the Pearson correlation of log pitch where both are voiced, and those frames' share.

    Each track is (frames,), NaN where unvoiced. Nothing is warped, and a transposition scores 1.
    """
    pair = _together(source_hz, result_hz)
    semitones = 12 * pair[:, pair.isfinite().all(dim=0)].double().log2()
    share = Score("voiced_share", semitones.shape[1] / pair.shape[1], model=_PYIN, size=1)
    if not pair[0].isfinite().any():
        share = Score("voiced_share", None, "the source has no pitch")
    if semitones.shape[1] < _FEWEST_VOICED:
        return Score("f0_pcc", None, "the two are hardly ever pitched at once"), share
    if (semitones.amax(dim=1) - semitones.amin(dim=1)).min() < _FLAT_SEMITONES:
        return Score("f0_pcc", None, "one of the two holds a single pitch"), share
    return Score("f0_pcc", float(torch.corrcoef(semitones)[0, 1]), model=_PYIN, size=1), share


def rhythm_kept(source: Tensor, result: Tensor) -> Score:
    """Pearson correlation of two onset strengths, each (frames,)."""
    onsets = _together(source, result)
    if not onsets.std(dim=1).all():
        return Score("rhythm_kept", None, "one of the two has no attacks")
    return Score("rhythm_kept", float(torch.corrcoef(onsets)[0, 1]), model=_ONSETS, size=1)


def _together(source: Tensor, result: Tensor) -> Tensor:
    frames = min(source.shape[-1], result.shape[-1])
    return torch.stack([source[..., :frames], result[..., :frames]])
