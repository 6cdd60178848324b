"""The scores of many pairs at once: means beside their baselines, and distances from a reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from ..cache import cached
from ..corrections import Corrections
from ..errors import MSTError
from ..features.spectrum import FRAME_RATE_HZ
from ..features.vision import Picture, picture_digest
from ..types import OnStep, Score, Style
from .clap_scores import NO_STYLE, clap_embedding, style_scores, undefined_style
from .clips import Recording, ScoredClip
from .comparison import Comparison
from .imsm import NO_CLIP, ClipEmbedder, imsm_scores, music_chances
from .likeness import LIKENESS_MODEL, copy_likeness
from .pair import compare
from .preservation import (
    SHIFTED,
    SILENT_RESULT,
    SILENT_SOURCE,
    Tracks,
    mean_defined,
    shifts_of,
    with_baselines,
)
from .reference import MetricModels, distance_scores, load_embedders
from .tune import Tune, shifted_tunes, tune_kept
from .wording import AGAINST, PAIR_SCORES, in_order, score_lines, scores_as_dict

MAX_CLIPS = 20_000  # on either side; KAD compares every two
_STRANGERS = 3  # other sources that each result is held against
_OTHER_SOURCES = f"{AGAINST}the other pairs' sources"
_NO_MODELS = MetricModels()


class Pair(NamedTuple):
    """A result, its source, and what it was asked to sound like."""

    source: Recording
    result: Recording
    text: Style | str = ""
    image: Picture | Sequence[Picture] | None = None  # left out, the style's own picture

    @property
    def style(self) -> Style:
        return Style(self.text) if isinstance(self.text, str) else self.text

    @property
    def pictures(self) -> Sequence[Picture]:
        if self.image is None:
            look = self.style.picture.look if self.style.picture else None
            return look.pictures if look else ()
        is_many = isinstance(self.image, Sequence) and not isinstance(self.image, str)
        return self.image if is_many else [self.image]  # type: ignore[return-value, list-item]


@dataclass(frozen=True)
class SetScores:
    scores: dict[str, Score]  # a pair score's mean is over the `size` pairs where it is defined
    per_pair: list[dict[str, float | None]]  # in the order of the pairs
    reference_size: int = 0

    def as_dict(self) -> dict[str, object]:
        """For JSON: `scores_as_dict`, the two sets' sizes, and each pair's own values."""
        sizes = {"pairs": len(self.per_pair), "reference": self.reference_size}
        return {**scores_as_dict(self.scores), **sizes, "per_pair": self.per_pair}

    def __str__(self) -> str:
        pairs = len(self.per_pair)
        heading = "1 pair" if pairs == 1 else f"The mean of {pairs} pairs"
        return "\n".join([heading, *score_lines(self.scores, pairs)])


def score_set(
    pairs: Sequence[Pair],
    reference: Sequence[Recording] = (),
    *,
    models: MetricModels = _NO_MODELS,
    on_step: OnStep | None = None,
) -> SetScores:
    """Every score of `pairs`, and their results' distances from `reference`, which is real music.

    Files are read one at a time, and what is measured of each is cached by its content.
    """
    job = _Job(pairs, reference, models, on_step, passes=2)
    found = _gained(job)
    for scores, kept, picture in zip(found, _kept(job), _pictured(job), strict=True):
        scores.update(kept, imsm=picture)
    means = {name: mean_score([scores[name] for scores in found]) for name in PAIR_SCORES}
    per_pair = [{name: scores[name].value for name in PAIR_SCORES} for scores in found]
    return SetScores(means | job.distances(), per_pair, len(reference))


def score_pair(
    pair: Pair,
    reference: Sequence[Recording] = (),
    *,
    models: MetricModels = _NO_MODELS,
    on_step: OnStep | None = None,
    corrections: Corrections | None = None,
) -> Comparison:
    """Score one pair as `compare` does, and add the scores that need a picture or a reference."""
    job = _Job([pair], reference, models, on_step, passes=0)
    comparison = compare(
        job.sources[0].audio, job.results[0].audio, pair.style, corrections=corrections
    )
    scores = comparison.scores | {"imsm": _pictured(job)[0]} | job.distances()
    return replace(comparison, scores=in_order(scores))


class _Job:
    """Everything that was named, checked before any of it is measured."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        reference: Sequence[Recording],
        models: MetricModels,
        on_step: OnStep | None,
        passes: int,
    ) -> None:
        if not pairs:
            raise MSTError("There are no pairs to score.")
        if (most := max(len(pairs), len(reference))) > MAX_CLIPS:
            raise MSTError(f"A set has {most:,} clips, over the limit of {MAX_CLIPS:,}; split it.")
        self.pairs, self.embedders = pairs, load_embedders(models)
        self.clip_embedder = ClipEmbedder(models.clip) if models.clip else None
        self.pictures = [tuple(map(picture_digest, pair.pictures)) for pair in pairs]
        source_clip = lru_cache(maxsize=None)(partial(ScoredClip, name="The source"))
        self.sources = [source_clip(pair.source) for pair in pairs]
        self.results = [ScoredClip(pair.result, "The result") for pair in pairs]
        self.reference = [ScoredClip(clip, "The reference") for clip in reference]
        self._on_step, self._done = on_step, count(1)
        self._steps = passes * len(pairs) + (len(reference) + len(pairs) if reference else 0)

    def step(self) -> None:
        if self._on_step is not None:
            self._on_step(next(self._done), self._steps)

    def distances(self) -> dict[str, Score]:
        return distance_scores(self.reference, self.results, self.embedders, self.step)


def _gained(job: _Job) -> list[dict[str, Score]]:
    """The scores that need a pair's sound. On the way, each clip's tracks and tune go into the cache."""
    found: list[dict[str, Score]] = []
    heard: dict[int, tuple[Style, Tensor, Tensor]] = {}
    for index, (source, result) in enumerate(zip(job.sources, job.results, strict=True)):
        sides = (source, SILENT_SOURCE), (result, SILENT_RESULT)
        silences = [reason for clip, reason in sides if not clip.tracks().audible.any()]
        scores = undefined_style(silences[0] if silences else NO_STYLE)
        if silences:
            scores["copy_likeness"] = Score("copy_likeness", None, silences[0])
        else:
            scores["copy_likeness"] = _likeness(source, result)
            if (style := job.pairs[index].style).prompts:
                heard[index] = style, clap_embedding(source), clap_embedding(result)
        found.append(scores)
        for clip in (source, result):
            clip.tune()
        result.release()
        if job.sources[index + 1 : index + 2] != [source]:
            source.release()
        job.step()
    if heard:
        for index, scores in zip(
            heard, style_scores(*zip(*heard.values(), strict=True)), strict=True
        ):
            found[index].update(scores)
    return found


def _likeness(source: ScoredClip, result: ScoredClip) -> Score:
    def measure() -> Tensor:
        samples = min(len(source.wave), len(result.wave))
        frames = min(source.mel_db.shape[1], result.mel_db.shape[1])
        waves = source.wave[:samples], result.wave[:samples]
        value = copy_likeness(waves, (source.mel_db[:, :frames], result.mel_db[:, :frames]))
        return torch.tensor(value, dtype=torch.float64)

    value = cached(("likeness", source.digest, result.digest), measure)
    return Score("copy_likeness", float(value), model=LIKENESS_MODEL, size=1)


def _kept(job: _Job) -> list[dict[str, Score]]:
    """Each result against its own source, and against a few of the others.

    Sources are put in the order of their digests. That shuffles them with no seed, whatever order
    they came in, and parts neighbours, which are often clips of one song.
    """
    sources = {clip.digest: clip for clip in job.sources}
    places = {digest: place for place, digest in enumerate(sorted(sources))}
    ring = [sources[digest] for digest in places]

    def measured(clip: ScoredClip) -> tuple[Tracks, Tune]:
        both = clip.tracks(), clip.tune()
        clip.release()
        return both

    recent: Callable[[ScoredClip], tuple[Tracks, Tune]] = lru_cache(maxsize=_STRANGERS + 1)(
        measured
    )
    found = {}
    for place, index in sorted((places[clip.digest], i) for i, clip in enumerate(job.sources)):
        near = range(place, place + min(len(ring), _STRANGERS + 1))
        (own, tune), *others = (recent(ring[other % len(ring)]) for other in near)
        result, played = measured(job.results[index])
        span = 0.0, min(len(own.onsets), len(result.onsets)) / FRAME_RATE_HZ
        note = _OTHER_SOURCES if others else SHIFTED
        others = others or [*zip(shifts_of(own), shifted_tunes(tune, span), strict=True)]
        wrong_tracks, wrong_tunes = zip(*others, strict=True)
        found[index] = with_baselines(own, result, wrong_tracks, note)
        found[index]["tune_kept"] = tune_kept(tune, played, span, wrong_tunes, note)
        job.step()
    return [found[index] for index in sorted(found)]


def _pictured(job: _Job) -> list[Score]:
    lacks = (NO_CLIP if some else "no picture was given" for some in job.pictures)
    found = [Score("imsm", None, lack) for lack in lacks]
    if job.clip_embedder and (chosen := [index for index, some in enumerate(job.pictures) if some]):
        seen, heard = [], []
        for index in chosen:
            seen.append(job.clip_embedder.chances(job.pairs[index].pictures))
            heard.append(clap_embedding(job.results[index]))
            job.results[index].release()
        chances = torch.stack(seen), music_chances(torch.stack(heard))
        scores = imsm_scores(
            *chances, [job.pictures[index] for index in chosen], job.clip_embedder.name
        )
        for index, score in zip(chosen, scores, strict=True):
            found[index] = score
    return found


def mean_score(scores: Sequence[Score]) -> Score:
    """The mean of the scores that are defined."""
    defined = [score for score in scores if score.value is not None]
    if not defined:
        return replace(scores[0], note="; ".join(dict.fromkeys(score.note for score in scores)))
    return replace(
        max(defined, key=lambda score: score.note),
        value=mean_defined(score.value for score in defined),
        size=len(defined),
        shuffled=mean_defined(score.shuffled for score in defined),
    )
