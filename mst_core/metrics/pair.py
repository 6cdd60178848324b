"""How a result compares with its source: what it kept, and what it gained."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..audio.conform import mono
from ..audio.limits import require_audio
from ..cache import audio_digest
from ..corrections import Corrections
from ..errors import require_range
from ..features.chroma import CHROMA_RATE_HZ
from ..features.spectrum import RATE_HZ, mel_db
from ..types import Audio, Frames, OnStep, Score, Style
from .clap_scores import NO_STYLE, clap_embedding, style_scores, undefined_style
from .clips import ScoredClip
from .comparison import USUAL_SECTIONS, Comparison, SectionScores
from .likeness import LIKENESS_MODEL, copy_likeness
from .preservation import (
    SHIFTED,
    SILENT_RESULT,
    SILENT_SOURCE,
    chroma_similarity,
    during,
    frame_tracks,
    rhythm_kept,
    shifts_of,
    with_baselines,
)
from .tune import Span, Tune, hear_tune, match_tunes, shifted_tunes, tune_kept, tune_of
from .wording import in_order

_EXCERPT_S = 10  # what CLAP hears at once
_LONGEST_SECTION_S = 60
_SILENCE = 1e-3  # of the loudest section's level


def compare(
    source: Audio,
    result: Audio,
    style: Style | str = "",
    *,
    corrections: Corrections | None = None,
    region_s: tuple[float, float | None] | None = None,
) -> Comparison:
    """Score `result` against `source`, over the time that both last. A style brings in CLAP.

    The melody of a lead sheet among `corrections` is the source's tune. With `region_s`, a start
    and an end or None, only that part is scored, and the comparison's times count from its start.
    """
    return compare_all(source, [result], style, corrections=corrections, region_s=region_s)[0]


def compare_all(
    source: Audio,
    results: Sequence[Audio],
    style: Style | str = "",
    *,
    on_step: OnStep | None = None,
    corrections: Corrections | None = None,
    region_s: tuple[float, float | None] | None = None,
) -> list[Comparison]:
    """`compare` for each of `results`. Those of one length share one analysis of the source."""
    require_audio(source, "The source")
    for result in results:
        require_audio(result, "The result")
    style = Style(style) if isinstance(style, str) else style
    start_s, end_s = region_s or (0.0, None)
    span = (start_s, min(end_s or math.inf, source.duration_s)) if region_s else None
    part, *parts = (_inside(audio, span) for audio in (source, *results))
    written = corrections.lead_sheet if corrections else None
    tune = tune_of(written) if written and written.melody else hear_tune(source, span)
    origin = np.array([start_s, 0])

    whole, before = mono(part, RATE_HZ), None
    comparisons: list[Comparison] = []
    for result, inside in zip(results, parts, strict=True):
        if on_step is not None:
            on_step(len(comparisons), len(results))
        wave = mono(inside, RATE_HZ)[: len(whole)]
        if before is None or len(before.wave) != len(wave):
            before = _Analysis(part, whole[: len(wave)], tune - origin)
        after = _Analysis(inside, wave, hear_tune(result, span) - origin)
        comparisons.append(_compare(before, after, style))
    return comparisons


def _inside(audio: Audio, span: Span | None) -> Audio:
    if span is None:
        return audio
    require_range("start", span[0], 0, round(audio.duration_s, 3))
    part = Audio(during(audio.waveform, audio.sample_rate, *span), audio.sample_rate)
    require_audio(part, "The region")
    return part


class _Analysis:
    """All that the scores need of one recording, over the length of its mono `wave`."""

    def __init__(self, audio: Audio, wave: Tensor, tune: Tune) -> None:
        self.audio, self.wave, self.tune, self.digest = audio, wave, tune, audio_digest(audio)
        self.spans_s = _section_spans(len(wave) / RATE_HZ)
        levels = [float(during(wave, RATE_HZ, *span).norm()) for span in self.spans_s]
        self.sounds = [level > _SILENCE * max(levels) for level in levels]
        self.mel_db = mel_db(wave, range_db=math.inf)
        self.tracks = frame_tracks(wave, self.mel_db)
        self._embeddings: dict[tuple[float, float], Tensor] = {}

    def embedding(self, excerpts_s: Sequence[tuple[float, float]]) -> Tensor:
        """(512,) of unit length: the mean of what CLAP hears in each excerpt."""
        rate = self.audio.sample_rate
        for span in excerpts_s:
            if span not in self._embeddings:
                excerpt = during(self.audio.waveform, rate, *span)[:, : _EXCERPT_S * rate]
                self._embeddings[span] = clap_embedding(ScoredClip(Audio(excerpt, rate)))
        heard = torch.stack([self._embeddings[span] for span in excerpts_s])
        return functional.normalize(heard.mean(dim=0), dim=0)

    def loudest_excerpt(self, start_s: float, end_s: float) -> tuple[float, float]:
        """As much of a section as CLAP hears at once, clear of any pause or fade-out."""
        length_s = min(_EXCERPT_S, end_s - start_s)
        count = math.ceil((end_s - start_s) / _EXCERPT_S)
        starts_s = torch.linspace(start_s, end_s - length_s, count, dtype=torch.float64).tolist()
        spans = [(start, start + length_s) for start in starts_s]
        return max(spans, key=lambda span: float(during(self.wave, RATE_HZ, *span).norm()))


def _compare(before: _Analysis, after: _Analysis, style: Style) -> Comparison:
    excerpts_s = [before.loudest_excerpt(*span) for span in before.spans_s]
    # Sound that was left alone keeps its tune for nothing, and would hide a broken region.
    changed_s = _changed_part(before.audio, after.audio)
    scored_s = changed_s or (0.0, before.spans_s[-1][1])
    matching = match_tunes(before.tune, after.tune, scored_s)

    def tune_during(start_s: float, end_s: float) -> Score:
        start_s, end_s, span = max(start_s, scored_s[0]), min(end_s, scored_s[1]), (start_s, end_s)
        if start_s < end_s:
            return matching.score(start_s, end_s)
        return match_tunes(before.tune, before.tune, span).score(*span)

    def gained(indices: Sequence[int]) -> dict[str, Score]:
        heard = [i for i in indices if before.sounds[i]]
        if not any(after.sounds[i] for i in heard):
            return undefined_style(SILENT_RESULT if heard else SILENT_SOURCE)
        if not style.prompts:
            return undefined_style(NO_STYLE)
        spans = [excerpts_s[i] for i in heard]
        return style_scores([style], [before.embedding(spans)], [after.embedding(spans)])[0]

    def section(index: int) -> SectionScores:
        span = before.spans_s[index]
        source, result = before.tracks.during(*span), after.tracks.during(*span)
        scores = [
            tune_during(*span),
            gained([index])["style_gained"],
            chroma_similarity(source.chroma, result.chroma, source.audible, centred=True),
            rhythm_kept(source.onsets, result.onsets),
        ]
        if not before.sounds[index]:  # the spectra of its neighbours reach into it
            scores = [Score(score.name, None, SILENT_SOURCE) for score in scores]
        return SectionScores(*span, {score.name: score for score in scores})

    everywhere = range(len(before.spans_s))
    kept = with_baselines(before.tracks, after.tracks, shifts_of(before.tracks), SHIFTED)
    wrong = shifted_tunes(before.tune, scored_s)
    kept["tune_kept"] = tune_kept(before.tune, after.tune, scored_s, wrong, SHIFTED)
    return Comparison(
        in_order(kept | gained(everywhere) | {"copy_likeness": _likeness(before, after)}),
        Frames(before.tracks.chroma, CHROMA_RATE_HZ),
        Frames(after.tracks.chroma, CHROMA_RATE_HZ),
        tuple(map(section, everywhere)),
        style,
        changed_s,
        (before.digest, after.digest),
    )


def _likeness(source: _Analysis, result: _Analysis) -> Score:
    if not (any(source.sounds) and any(result.sounds)):
        return Score("copy_likeness", None, SILENT_RESULT if any(source.sounds) else SILENT_SOURCE)
    value = copy_likeness((source.wave, result.wave), (source.mel_db, result.mel_db))
    return Score("copy_likeness", value, model=LIKENESS_MODEL, size=1)


def _changed_part(source: Audio, result: Audio) -> tuple[float, float] | None:
    """From when to when `result` differs, if elsewhere it is the source's own sound, untouched."""
    before, after, rate = source.waveform, result.waveform, source.sample_rate
    if (before.shape, rate) != (after.shape, result.sample_rate):
        return None
    differs = (before != after).any(dim=0).numpy()
    first, last = int(differs.argmax()), len(differs) - int(differs[::-1].argmax())
    is_part = differs.any() and any(
        kept.count_nonzero() > rate // 10 for kept in (before[:, :first], before[:, last:])
    )
    return (first / rate, last / rate) if is_part else None


def _section_spans(duration_s: float) -> list[tuple[float, float]]:
    """Equal parts: up to 10 s each until there are twelve, then twelve until each is a minute."""
    duration_s = round(duration_s, 3)
    count = min(
        math.ceil(duration_s / _EXCERPT_S),
        max(USUAL_SECTIONS, math.ceil(duration_s / _LONGEST_SECTION_S)),
    )
    return list(pairwise(round(duration_s * edge / count, 3) for edge in range(count + 1)))
