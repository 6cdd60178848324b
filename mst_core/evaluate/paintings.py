"""From a clip to its visual brief, its picture and the scores of both, as tasks."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean, harmonic_mean
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ..audio.read import read_audio
from ..cache import digest
from ..data.dataset import Triplet
from ..errors import MSTError, bare_name
from ..features.text import TEXT_MODEL
from ..files import atomic
from ..metrics.captioning import meaning
from ..metrics.sets import mean_score
from ..metrics.weighted import WEIGHTS
from ..painting.brief import write_brief
from ..painting.labels import propose_labels
from ..painting.listening import NoMusic, listen
from ..painting.phrases import content
from ..painting.request import DIMENSIONS, Writer
from ..painting.rewards.axes import AXES, LORA_KIND, LORA_VERSION
from ..painting.rewards.pipeline import Pipeline, generate_pictures, load_pipeline, picture_size
from ..painting.tokens import count_tokens
from ..painting.writers import load_writer
from ..types import Score
from ..weights import damaged, read_metadata
from .estimates import ClipScores, Scores, from_record, to_record
from .pairs import caption_of, random_bits
from .picture_scores import LabelScorer
from .settings import EvaluateSettings
from .tasks import Record, Task, TaskRunner, painting_digest

_NOUN, _MAKER = "reward LoRA", "mst train image-lora"
DRAFT_SCORES = ("grounding", "richness", "harmonic_mean")
_TIE = 1e-6
NO_IMAGE_MODEL = "No image model was given; name an SDXL-class one with --image-model."


class LoraSetting(NamedTuple):
    axis: str
    weight: float  # of the reward loss in training: equation 14's lambda


def read_loras(given: Sequence[Path]) -> dict[LoraSetting, tuple[Path, ...]]:
    """Find LoRAs in files and folders. Several of one axis and weight are repeated runs."""
    found: dict[LoraSetting, list[Path]] = {}
    for path in dict.fromkeys(file.resolve() for one in given for file in _files(Path(one))):
        found.setdefault(_tuning(path), []).append(path)
    order = sorted(found, key=lambda tuning: (AXES.index(tuning.axis), tuning.weight))
    return {tuning: tuple(found[tuning]) for tuning in order}


def _files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*-lora.safetensors")) if path.is_dir() else [path]
    if not files:
        raise MSTError(f"{bare_name(path)} holds no {_NOUN}; make one with {_MAKER}.")
    return files


def _tuning(path: Path) -> LoraSetting:
    said = read_metadata(path, kind=LORA_KIND, version=LORA_VERSION, noun=_NOUN, maker=_MAKER)
    try:
        tuning = LoraSetting(said["axis"], float(said["weight"]))
    except (KeyError, ValueError) as error:
        raise damaged(path, _NOUN) from error
    if tuning.axis not in AXES or not math.isfinite(tuning.weight):
        raise damaged(path, _NOUN)
    return tuning


def draft_scores(
    texts: Mapping[str, str], written: Mapping[str, str], caption: str, others: Sequence[str]
) -> dict[str, Score]:
    """Score a draft's `texts`, by dimension. `written` is all that was drafted, at any length.

    `caption` is of the music, and `others` are the captions of other songs.
    """
    phrases = [phrase for text in texts.values() for phrase in text.split(", ") if phrase]
    rich = fmean(richness(text, written[name]) for name, text in texts.items())
    scores = {
        "tokens": Score("tokens", fmean(map(count_tokens, texts.values()))),
        "richness": Score("richness", rich),
    }
    if not (phrases and others):
        lack = "it needs another song with another caption" if phrases else "nothing was written"
        return scores | {name: Score(name, None, lack) for name in ("grounding", "harmonic_mean")}
    said, wrong = (torch.stack([meaning(text) for text in them]) for them in (phrases, others))
    true = grounding(said, meaning(caption), wrong)
    return scores | {
        "grounding": Score("grounding", true, model=TEXT_MODEL),
        "harmonic_mean": Score("harmonic_mean", float(harmonic_mean([true, rich]))),
    }


def grounding(phrases: Tensor, caption: Tensor, others: Tensor) -> float:
    """How often a phrase is nearer to its own caption than to another. Chance is 0.5, as is a tie."""
    leads = (phrases @ caption)[:, None] - phrases @ others.T
    return float((0.5 + 0.5 * leads.sign() * (leads.abs() > _TIE)).mean())


def richness(text: str, written: str) -> float:
    """The share of the distinct words in `written` that `text` holds."""
    offered = content(written)
    return len(content(text) & offered) / max(1, len(offered))


class Gallery(NamedTuple):
    """One way of picturing some clips. Of repeated runs, it shows the first and scores the mean."""

    pictures: Mapping[Triplet, Path]
    scored: ClipScores


class PaintingTasks:
    def __init__(self, settings: EvaluateSettings, runner: TaskRunner) -> None:
        self._settings, self._runner = settings, runner

    @cached_property
    def loras(self) -> dict[LoraSetting, tuple[Path, ...]]:
        return read_loras(self._settings.loras)

    @cached_property
    def writer(self) -> Writer:
        asked = self._settings
        llm = None if asked.llm is None else str(asked.llm)
        return load_writer(llm, server=asked.llm_server, device=asked.device)

    @cached_property
    def scorer(self) -> LabelScorer:
        return LabelScorer(self._settings.clip)

    @cached_property
    def _pipeline(self) -> Pipeline:
        return load_pipeline(self._settings.image_model or "", self._settings.device)

    def require_models(self) -> None:
        """Load all that painting and its scores need, and try each LoRA on."""
        self.scorer.scores(Image.new("RGB", (8, 8)), dict.fromkeys(WEIGHTS, "calm"))
        if self._settings.image_model:
            picture_size(self._pipeline, self._settings.size)
            for path in (path for paths in self.loras.values() for path in paths):
                generate_pictures(self._pipeline, [], {path: 1.0})

    def brief_tasks(self, clips: Sequence[Triplet]) -> dict[Triplet, Task]:
        inputs = self.code, self._model_key(self._settings.llm), self._settings.llm_server
        return self._runner.clip_tasks("briefs", "brief", clips, self._brief, lambda _: inputs)

    def briefs(self, clips: Sequence[Triplet]) -> dict[Triplet, Record]:
        """The brief of each clip that holds music: "prompt", and by dimension "drafts" and "merged"."""
        records = self._runner.run_each(self.brief_tasks(clips)).items()
        return {clip: record for clip, record in records if "prompt" in record}

    def label_tasks(self, clips: Sequence[Triplet]) -> dict[Triplet, Task]:
        return self._runner.clip_tasks(
            "sets of labels",
            "labels",
            clips,
            _labels,
            lambda c: (self.code, caption_of(c), c.genre),
        )

    def labels(self, clips: Sequence[Triplet]) -> dict[Triplet, Record]:
        """The dataset's genre, and the rest as proposed from the sound and the dataset's caption."""
        records = self._runner.run_each(self.label_tasks(clips)).items()
        return {clip: record for clip, record in records if "emotion" in record}

    def gallery(self, clips: Sequence[Triplet], pictures: Mapping[Triplet, Path]) -> Gallery:
        labels = self.labels(clips)
        tasks = {c: self._score_task(c, pictures[c], labels[c]) for c in labels if c in pictures}
        records = self._runner.run_each(tasks)
        each = [from_record(records.get(clip, {})) for clip in clips]
        shown = {clip: pictures[clip] for clip, own in zip(clips, each, strict=True) if own}
        return Gallery(shown, ClipScores(clips, each))

    def paint(
        self, clips: Sequence[Triplet], prompts: Mapping[Triplet, str], loras: Sequence[Path] = ()
    ) -> Gallery:
        """Paint each clip with each of `loras`, or with none. A clip always starts from the same noise."""
        runs = []
        for applied in [[path] for path in loras] or [[]]:
            tasks = {clip: self._paint_task(clip, text, applied) for clip, text in prompts.items()}
            records = self._runner.run_each(tasks).items()
            made = {clip: tasks[clip].files[0] for clip, done in records if "error" not in done}
            runs.append(self.gallery(clips, made))
        each = zip(*(run.scored.each for run in runs), strict=True)
        return Gallery(runs[0].pictures, ClipScores(clips, [_mean(repeats) for repeats in each]))

    @cached_property
    def code(self) -> str:
        return painting_digest()

    def _model_key(self, model: str | Path | None) -> object:
        return model and (
            self._runner.content(Path(model)) if os.path.exists(model) else str(model)
        )

    def _brief(self, clip: Triplet) -> Record:
        try:
            brief = write_brief(read_audio(clip.audio), writer=self.writer)
        except NoMusic:
            return {}
        merged = {name: getattr(brief, name) for name in DIMENSIONS}
        facts = {"writer": brief.writer, "failed": brief.failed}
        return {"prompt": brief.prompt, "drafts": brief.drafts, "merged": merged, **facts}

    def _paint_task(self, clip: Triplet, prompt: str, loras: Sequence[Path]) -> Task:
        asked = self._settings
        seed = random_bits(asked.edit.seed, clip.id) >> 4
        model = self._model_key(asked.image_model), [self._runner.content(path) for path in loras]
        key = digest("picture", self.code, model, prompt, seed, asked.sampler_steps, asked.size)
        file = self._runner.path(key, ".png")

        def make() -> Record:
            applied = dict.fromkeys(loras, 1.0)
            (picture,) = generate_pictures(
                self._pipeline,
                prompt,
                applied,
                seed=seed,
                steps=asked.sampler_steps,
                size=asked.size,
            )
            with atomic(file) as scratch:
                picture.save(scratch, "PNG")
            return {}

        return Task(key, f"a picture of {clip.id}", make, files=(file,), kind="pictures")

    def _score_task(self, clip: Triplet, picture: Path, labels: Record) -> Task:
        return Task(
            digest("suits", self.code, self.scorer.model, self._runner.content(picture), labels),
            f"the scores of a picture of {clip.id}",
            lambda: to_record(self.scorer.scores(picture, labels)),
        )


def _labels(clip: Triplet) -> Record:
    try:
        labels = propose_labels(listen(read_audio(clip.audio), caption_of(clip)))
    except NoMusic:
        return {}
    return labels | {"genre": clip.genre.strip() or labels["genre"]}


def _mean(repeats: Sequence[Scores]) -> Scores:
    made = [scores for scores in repeats if scores]
    return {name: mean_score([scores[name] for scores in made]) for name in next(iter(made), {})}
