"""Restyling pairs of clips under one condition (an arm), and the scores that come of it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from PIL import Image

from ..audio.read import read_audio
from ..audio.write import write_audio
from ..backbones.adapter.choice import NO_ADAPTER, with_adapter
from ..backbones.loading import load_backbone
from ..cache import digest
from ..errors import MSTError
from ..features.picture import read_picture
from ..metrics import sets
from ..transfer import restyle, round_trip
from ..types import DEFAULT_ENCODER, Backbone, EditSettings, Style
from .estimates import Estimate, difference, estimate
from .pairs import TransferPair
from .settings import EvaluateSettings
from .tasks import Record, Task, TaskRunner

_VERSION = 1  # of what a task does and records
# No unguided baseline runs these, so work on them leaves the baselines' results standing.
_OURS_ALONE = ("sampling/guidance.py", "sampling/steering.py", "backbones/starter/guide.py")


@dataclass(frozen=True)
class Arm:
    """One condition of an experiment: how to edit, and what of the target to use as the style."""

    edit: EditSettings | None  # None is the codec's round trip
    words: Literal["text", "caption", "none"] = "text"  # which of the target's
    most_words: int | None = None
    picture: Literal["shown", "captioned", "none"] = (
        "shown"  # captioned: its reading joins the words
    )
    encoder: str = DEFAULT_ENCODER
    adapter: Path | None = None  # None is the backbone's own
    is_kept: bool = True  # whether its audio stays on disk

    def edited(self, **changes: Any) -> "Arm":
        return replace(self, edit=replace(self.edit or EditSettings(), **changes))

    def text(self, pair: TransferPair) -> str:
        text = {"text": pair.target.text, "caption": pair.caption, "none": ""}[self.words]
        if self.most_words is None or len(text.split()) <= self.most_words:
            return text
        return " ".join(text.split()[: self.most_words]).rstrip(",;:")

    @property
    def method(self) -> str:
        return self.edit.method if self.edit else "round trip"

    @property
    def changes(self) -> dict[str, Any]:
        """Its settings that are not the defaults, apart from the method, strength and seed."""
        edit = self.edit or EditSettings()
        return {
            field.name: getattr(edit, field.name)
            for field in fields(edit)
            if getattr(edit, field.name) != field.default
            and field.name not in ("method", "strength", "seed")
        }

    @property
    def described(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.changes.items())


class PairResult(NamedTuple):
    pair: TransferPair
    record: Record
    audio: Path | None  # None if it failed, or is not kept


class ArmResults(NamedTuple):
    """The results of one condition, for each of some pairs."""

    arm: Arm
    each: Sequence[PairResult]

    @property
    def size(self) -> int:
        """How many did not fail."""
        return sum("error" not in run.record for run in self.each)

    def values(self, score: str) -> list[float | None]:
        return [run.record.get("scores", {}).get(score) for run in self.each]

    def mean(self, score: str) -> Estimate:
        return estimate(self.values(score), [run.pair.song for run in self.each])

    def lead(self, other: "ArmResults", score: str) -> Estimate:
        songs = [run.pair.song for run in self.each]
        return difference(self.values(score), other.values(score), songs)

    def share(self, other: "ArmResults", score: str) -> float | None:
        """Its mean over that of `other`, on the pairs that both have, if those are at least half."""
        both = zip(self.values(score), other.values(score), strict=True)
        known = [(own, theirs) for own, theirs in both if own is not None and theirs is not None]
        whole = sum(theirs for _, theirs in known)
        if 2 * len(known) < other.size or whole <= 0:
            return None
        return sum(own for own, _ in known) / whole


class RestyleTasks:
    """`own` is a backbone and a name for its weights, in place of the one that `settings` names."""

    def __init__(
        self,
        settings: EvaluateSettings,
        runner: TaskRunner,
        own: tuple[Backbone, str] | None = None,
    ) -> None:
        self._settings, self._runner, self._own = settings, runner, own
        self.backbone_with, self.unseen = cache(self._backbone_with), cache(self._unseen)
        self.name = own[1] if own else settings.backbone
        self._audio = lru_cache(maxsize=1)(read_audio)
        self._picture = lru_cache(maxsize=32)(read_picture)

    @cached_property
    def backbone(self) -> Backbone:
        asked = self._settings
        return (
            self._own[0]
            if self._own
            else load_backbone(asked.backbone, asked.weights, asked.device)
        )

    def _unseen(self, encoder: str) -> str:
        """Why some process cannot look at pictures through `encoder`; empty if all can."""
        try:
            read_picture(Image.new("RGB", (8, 8)), encoder)
            reasons = []
        except MSTError as error:
            reasons = [str(error)]
        return next(iter(self._runner.processes.gather(reasons)), "")

    def task(self, arm: Arm, pair: TransferPair) -> Task:
        source = pair.source.text if self._settings.source_text else ""
        edit = arm.edit and (_values(arm.edit), pair.seed, source, self._prompt(arm, pair))
        is_ours = arm.edit is not None and (arm.method == "flowedit" or arm.edit.melody > 0)
        code = self._runner.code(() if is_ours else _OURS_ALONE)
        key = digest(
            _VERSION,
            code,
            self._weights,
            self._runner.content(pair.source.audio),
            pair.caption,
            edit,
        )
        files = (self._runner.path(key, ".flac"),) * arm.is_kept
        make = partial(self._make, arm, pair, source, *files)
        label = f"{pair.name} by {arm.method}"
        label += f" at strength {arm.edit.strength:g}" if arm.edit else ""
        # A baseline is pushed until it breaks: from pure noise, SDEdit may play nothing at all.
        is_trial = not (is_ours or arm.is_kept)
        return Task(key, label, make, pair.source.id, files, is_trial=is_trial)

    @cached_property
    def _weights(self) -> object:
        weights = self._settings.weights
        return (
            (self.name, "own")
            if self._own
            else (self.name, weights and self._runner.content(weights))
        )

    def _prompt(self, arm: Arm, pair: TransferPair) -> object:
        if arm.picture == "none":
            return arm.text(pair)
        adapter = arm.adapter if arm.picture == "shown" else None
        adapter_key = adapter and (str(adapter) == NO_ADAPTER or self._runner.content(adapter))
        return (
            arm.text(pair),
            arm.picture,
            self._runner.content(pair.target.image),
            arm.encoder,
            adapter_key,
        )

    def _backbone_with(self, adapter: Path | None) -> Backbone:
        return self.backbone if adapter is None else with_adapter(self.backbone, str(adapter))

    def _style(self, arm: Arm, pair: TransferPair) -> Style:
        if arm.picture == "none":
            return Style(arm.text(pair))
        reading = self._picture(pair.target.image, arm.encoder)
        if arm.picture == "captioned":
            return Style(", ".join(filter(None, [arm.text(pair), reading.prompt])))
        return Style(arm.text(pair), reading)

    def _make(self, arm: Arm, pair: TransferPair, source: str, file: Path | None = None) -> Record:
        audio, backbone = self._audio(pair.source.audio), self.backbone_with(arm.adapter)
        if arm.edit is None:
            result, evaluations, words = round_trip(audio, backbone), 0, ""
        else:
            edit = replace(arm.edit, seed=pair.seed)
            made = restyle(audio, self._style(arm, pair), edit, source=source, backbone=backbone)
            result, evaluations, words = made.audio, made.evaluations, str(made)
        if file:
            write_audio(result, file)
        # By their files, under which the scores of sets will find what is measured here.
        (scores,) = sets.score_set(
            [sets.Pair(pair.source.audio, file or result, pair.caption)]
        ).per_pair
        return {"scores": scores | {"evaluations": evaluations}, "words": words}


def _values(edit: EditSettings) -> dict[str, object]:
    """A melody of 0 and one of 0.0 are the same edit."""
    values = {name: value for name, value in vars(edit).items() if name != "seed"}
    return {name: float(v) if isinstance(v, int | float) else v for name, v in values.items()}
