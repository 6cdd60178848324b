"""How a result compares with its source: what it kept, and what it gained."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import coherence, welch
from torch import Tensor
from torch.nn import functional

from ..audio.conform import mono
from ..audio.limits import require_audio
from ..features.chroma import CHROMA_RATE_HZ, chromagram
from ..features.clap import CLAP_MODEL, embed_audio, embed_texts
from ..features.rhythm import onset_strength
from ..features.spectrum import RATE_HZ, mel_db
from ..types import Audio, Frames, Score, Style

NEAR_COPY = 0.8  # a `copy_likeness` above this is a near copy
_SILENT_SOURCE, _SILENT_RESULT = "the source is silent", "the result is silent"


@dataclass(frozen=True)
class Comparison:
    scores: dict[str, Score]
    source_chroma: Frames
    result_chroma: Frames

    @property
    def near_copy(self) -> bool:
        return (self.scores["copy_likeness"].value or 0.0) > NEAR_COPY

    def as_dict(self) -> dict[str, object]:
        """For JSON: each value, None where undefined, then the reasons and the models."""
        scores = self.scores.values()
        return {
            **{score.name: score.value for score in scores},
            "near_copy": self.near_copy,
            "undefined": {score.name: score.note for score in scores if score.value is None},
            "models": {score.name: score.model for score in scores if score.model},
        }

    def __str__(self) -> str:
        lines = [
            f"{name.replace('_', ' ')}: "
            + (f"undefined ({score.note})" if score.value is None else f"{score.value:.2f}")
            for name, score in self.scores.items()
        ]
        if self.near_copy:
            lines.append(
                "The result is a near copy of the source: raise strength, or choose a more distant style."
            )
        return "\n".join(lines)


def compare(source: Audio, result: Audio, style: Style | str = "") -> Comparison:
    """Score `result` against `source`, over the time that both last. A style brings in CLAP."""
    require_audio(source, "The source")
    require_audio(result, "The result")
    before, after = mono(source, RATE_HZ), mono(result, RATE_HZ)
    before, after = before[: len(after)], after[: len(before)]
    chromas = chromagram(before), chromagram(after)
    scores = [
        chroma_similarity("melody_kept", *chromas, centred=True),
        style_gained(source, result, Style(style) if isinstance(style, str) else style),
        rhythm_kept(before, after),
        chroma_similarity("chroma_similarity", *chromas, centred=False),
        copy_likeness(before, after),
    ]
    frames = (Frames(chroma, CHROMA_RATE_HZ) for chroma in chromas)
    return Comparison({score.name: score for score in scores}, *frames)


def chroma_similarity(name: str, source: Tensor, result: Tensor, *, centred: bool) -> Score:
    """Mean cosine of two (12, frames) chromagrams, over the frames in which the source sounds.

    Plain, this is the paper's CCS, on which even noise scores about 0.8. With each frame's mean
    removed first, noise and unrelated music score near 0.
    """
    audible = source.amax(dim=0) > 1e-4 * source.max()
    if not audible.any():
        return Score(name, None, _SILENT_SOURCE)
    pair = torch.stack([source, result])[..., audible]
    pair = pair - pair.mean(dim=1, keepdim=True) if centred else pair
    return Score(name, float(functional.normalize(pair, dim=1).prod(dim=0).sum(dim=0).mean()))


def rhythm_kept(source: Tensor, result: Tensor) -> Score:
    """Pearson correlation of two waves' onset strengths."""
    strengths = torch.stack([onset_strength(source), onset_strength(result)])
    if not strengths.std(dim=1).all():
        return Score("rhythm_kept", None, "one of the two has no attacks")
    return Score("rhythm_kept", float(torch.corrcoef(strengths)[0, 1]))


def style_gained(source: Audio, result: Audio, style: Style) -> Score:
    """The rise, from source to result, in CLAP's cosine with the style's prompts."""
    reasons = {
        _SILENT_SOURCE: not source.waveform.any(),
        _SILENT_RESULT: not result.waveform.any(),
        "no style was given": not style.prompts,
    }
    for reason, holds in reasons.items():
        if holds:
            return Score("style_gained", None, reason)
    prompts, weights = zip(*style.prompts, strict=True)
    gains = embed_texts(prompts) @ (embed_audio(result) - embed_audio(source))
    return Score("style_gained", float(gains @ torch.tensor(weights)), model=CLAP_MODEL)


def copy_likeness(source: Tensor, result: Tensor) -> Score:
    """0..1: how nearly the wave `result` is `source` again. The larger of two readings.

    Coherence finds the source's own waveform under any filter or gain. The spectrograms' distance
    finds a copy that a codec has given new phases; it reads 1 at 0 dB and 0 at 10 dB.
    """
    if not (source.any() and result.any()):
        return Score("copy_likeness", None, _SILENT_RESULT if source.any() else _SILENT_SOURCE)
    size = min(2048, len(source) // 8)
    _, power = welch(result.numpy(), nperseg=size)
    with np.errstate(invalid="ignore", divide="ignore"):
        _, coherent = coherence(source.numpy(), result.numpy(), nperseg=size)
    shared = float(np.nansum(coherent * power) / (power.sum() + 1e-30))
    before, after = (mel_db(wave / wave.norm(), range_db=50) for wave in (source, result))
    distance_db = float((before - after).std())
    return Score("copy_likeness", min(1.0, max(shared, 1 - distance_db / 10)))
