"""From a clip to its brief, its picture and that picture's scores, as tasks."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..audio.read import read_audio
from ..data.dataset import Triplet
from ..files import atomic
from ..metrics.cache import model_digest
from ..metrics.kept import mean_defined
from ..metrics.weighted import WEIGHTS
from ..painting.brief import write_brief
from ..painting.labels import propose_labels
from ..painting.listening import NoMusic, listen
from ..painting.request import DIMENSIONS, Writer
from ..painting.rewards.pipeline import Pipeline, generate_pictures, load_pipeline, picture_size
from ..painting.writers import load_writer
from .keys import digest, painting_content
from .loras import Tuning, read_loras
from .pairs import caption_of
from .picture_scores import Judge
from .scored import Scored, Scores, from_record, to_record
from .settings import EvaluateSettings
from .work import Record, Task, Work

NO_IMAGE_MODEL = "No image model was given; name an SDXL-class one with --image-model."


class Gallery(NamedTuple):
    """One way of picturing some clips. Of repeated runs, it shows the first and scores the mean."""

    pictures: Mapping[Triplet, Path]
    scored: Scored


class Studio:
    def __init__(
        self, settings: EvaluateSettings, work: Work, content: Callable[[Path], str]
    ) -> None:
        self._settings, self._work, self._content = settings, work, content

    @cached_property
    def loras(self) -> dict[Tuning, tuple[Path, ...]]:
        return read_loras(self._settings.loras)

    @cached_property
    def writer(self) -> Writer:
        asked = self._settings
        llm = None if asked.llm is None else str(asked.llm)
        return load_writer(llm, server=asked.llm_server, device=asked.device)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self._settings.clip)

    @cached_property
    def _pipeline(self) -> Pipeline:
        return load_pipeline(self._settings.image_model or "", self._settings.device)

    def require_models(self) -> None:
        """Load all that painting and its scores need, and try each LoRA on."""
        self.judge.scores(Image.new("RGB", (8, 8)), dict.fromkeys(WEIGHTS, "calm"))
        if self._settings.image_model:
            picture_size(self._pipeline, self._settings.size)
            for path in (path for paths in self.loras.values() for path in paths):
                generate_pictures(self._pipeline, [], {path: 1.0})

    def brief_tasks(self, clips: Sequence[Triplet]) -> list[Task]:
        writer = self._model_key(self._settings.llm), self._settings.llm_server
        return [
            Task(
                digest("brief", self.code, writer, self._content(clip.audio)),
                f"the brief of {clip.id}",
                partial(self._brief, clip),
                clip.id,
                kind="briefs",
            )
            for clip in clips
        ]

    def briefs(self, clips: Sequence[Triplet]) -> dict[Triplet, Record]:
        """From the sound alone: "prompt", and by dimension "drafts" and "merged". Only for music."""
        records = zip(clips, self._work.do(self.brief_tasks(clips)), strict=True)
        return {clip: record for clip, record in records if "prompt" in record}

    def label_tasks(self, clips: Sequence[Triplet]) -> list[Task]:
        return [
            Task(
                digest("labels", self.code, self._content(c.audio), caption_of(c), c.genre),
                f"the labels of {c.id}",
                partial(_labels, c),
                c.id,
                kind="sets of labels",
            )
            for c in clips
        ]

    def labels(self, clips: Sequence[Triplet]) -> dict[Triplet, Record]:
        """The dataset's genre, and the rest as proposed from the sound and the dataset's caption."""
        records = zip(clips, self._work.do(self.label_tasks(clips)), strict=True)
        return {clip: record for clip, record in records if "emotion" in record}

    def gallery(self, clips: Sequence[Triplet], pictures: Mapping[Triplet, Path]) -> Gallery:
        labels = self.labels(clips)
        tasks = {c: self._score_task(c, pictures[c], labels[c]) for c in labels if c in pictures}
        records = dict(zip(tasks, self._work.do(tasks.values()), strict=True))
        each = [from_record(records.get(clip, {})) for clip in clips]
        shown = {clip: pictures[clip] for clip, own in zip(clips, each, strict=True) if own}
        return Gallery(shown, Scored(clips, each))

    def paint(
        self, clips: Sequence[Triplet], prompts: Mapping[Triplet, str], loras: Sequence[Path] = ()
    ) -> Gallery:
        """Once with each of `loras`, or once with none. A clip always starts from the same noise."""
        runs = []
        for worn in [[path] for path in loras] or [[]]:
            tasks = {clip: self._paint_task(clip, text, worn) for clip, text in prompts.items()}
            records = zip(tasks.items(), self._work.do(tasks.values()), strict=True)
            made = {clip: task.files[0] for (clip, task), done in records if "error" not in done}
            runs.append(self.gallery(clips, made))
        each = zip(*(run.scored.each for run in runs), strict=True)
        return Gallery(runs[0].pictures, Scored(clips, [_mean(repeats) for repeats in each]))

    @cached_property
    def code(self) -> str:
        return painting_content()

    @cached_property
    def _judge_key(self) -> object:
        return self._settings.clip and model_digest(self._settings.clip)

    def _model_key(self, model: str | Path | None) -> object:
        return model and (self._content(Path(model)) if os.path.exists(model) else str(model))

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
        seed = int(digest(asked.edit.seed, clip.id)[:15], 16)
        model = self._model_key(asked.image_model), [self._content(path) for path in loras]
        key = digest("picture", self.code, model, prompt, seed, asked.sampler_steps, asked.size)
        file = self._work.path(key, ".png")

        def make() -> Record:
            worn = dict.fromkeys(loras, 1.0)
            (picture,) = generate_pictures(
                self._pipeline, prompt, worn, seed=seed, steps=asked.sampler_steps, size=asked.size
            )
            with atomic(file) as scratch:
                picture.save(scratch, "PNG")
            return {}

        return Task(key, f"a picture of {clip.id}", make, files=(file,), kind="pictures")

    def _score_task(self, clip: Triplet, picture: Path, labels: Record) -> Task:
        return Task(
            digest("suits", self.code, self._judge_key, self._content(picture), labels),
            f"the scores of a picture of {clip.id}",
            lambda: to_record(self.judge.scores(picture, labels)),
        )


def _labels(clip: Triplet) -> Record:
    try:
        labels = propose_labels(listen(read_audio(clip.audio), caption_of(clip)))
    except NoMusic:
        return {}
    return labels | {"genre": clip.genre.strip() or labels["genre"]}


def _mean(repeats: Sequence[Scores]) -> Scores:
    made = [scores for scores in repeats if scores]
    return {
        name: replace(
            first,
            value=mean_defined(scores[name].value for scores in made),
            shuffled=mean_defined(scores[name].shuffled for scores in made),
        )
        for name, first in (made[0] if made else {}).items()
    }
