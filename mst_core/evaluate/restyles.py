"""One arm on one pair, as a task: restyle, keep the audio, and score it."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

from PIL import Image

from ..audio.read import read_audio
from ..audio.write import write_audio
from ..backbones.adapter.choice import NO_ADAPTER, with_adapter
from ..backbones.loading import load_backbone
from ..errors import MSTError
from ..features.picture import read_picture
from ..metrics import sets
from ..transfer import restyle, round_trip
from ..types import Backbone, EditSettings, Style
from .arms import Arm
from .keys import content, digest, package_content
from .pairs import Pair
from .settings import EvaluateSettings
from .work import Record, Task, Work

_VERSION = 1  # of what a task does and records
# No unguided baseline runs these, so work on them leaves the baselines' results standing.
_OURS_ALONE = ("sampling/guidance.py", "sampling/steering.py", "backbones/starter/guide.py")


class Restyles:
    """`own` is a backbone and a name for its weights, in place of the one that `settings` names."""

    def __init__(
        self, settings: EvaluateSettings, work: Work, own: tuple[Backbone, str] | None = None
    ) -> None:
        self._settings, self._work, self._own = settings, work, own
        self.content, self._code = cache(content), cache(package_content)
        self.carrier, self.unseen = cache(self._carrier), cache(self._unseen)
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
        return next(iter(self._work.gather(reasons)), "")

    def task(self, arm: Arm, pair: Pair) -> Task:
        source = pair.source.text if self._settings.source_text else ""
        edit = arm.edit and (_values(arm.edit), pair.seed, source, self._prompt(arm, pair))
        is_ours = arm.edit is not None and (arm.method == "flowedit" or arm.edit.melody > 0)
        code = self._code(() if is_ours else _OURS_ALONE)
        key = digest(
            _VERSION, code, self._weights, self.content(pair.source.audio), pair.caption, edit
        )
        files = (self._work.path(key, ".flac"),) * arm.is_kept
        make = partial(self._make, arm, pair, source, *files)
        label = f"{pair.name} by {arm.method}"
        label += f" at strength {arm.edit.strength:g}" if arm.edit else ""
        # A baseline is pushed until it breaks: from pure noise, SDEdit may play nothing at all.
        is_trial = not (is_ours or arm.is_kept)
        return Task(key, label, make, pair.source.id, files, is_trial=is_trial)

    @cached_property
    def _weights(self) -> object:
        weights = self._settings.weights
        return (self.name, "own") if self._own else (self.name, weights and content(weights))

    def _prompt(self, arm: Arm, pair: Pair) -> object:
        if arm.picture == "none":
            return arm.text(pair)
        adapter = arm.adapter if arm.picture == "shown" else None
        adapter_key = adapter and (str(adapter) == NO_ADAPTER or self.content(adapter))
        return (
            arm.text(pair),
            arm.picture,
            self.content(pair.target.image),
            arm.encoder,
            adapter_key,
        )

    def _carrier(self, adapter: Path | None) -> Backbone:
        return self.backbone if adapter is None else with_adapter(self.backbone, str(adapter))

    def _style(self, arm: Arm, pair: Pair) -> Style:
        if arm.picture == "none":
            return Style(arm.text(pair))
        reading = self._picture(pair.target.image, arm.encoder)
        if arm.picture == "captioned":
            return Style(", ".join(filter(None, [arm.text(pair), reading.prompt])))
        return Style(arm.text(pair), reading)

    def _make(self, arm: Arm, pair: Pair, source: str, file: Path | None = None) -> Record:
        audio, backbone = self._audio(pair.source.audio), self.carrier(arm.adapter)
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
