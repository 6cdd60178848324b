"""The dataset, models and task runner that experiments share. Each is loaded on first use."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ..audio.read import read_audio
from ..data.dataset import Triplet, read_dataset
from ..errors import MSTError, bare_name
from ..features.describe import describe_music
from ..features.text import embed_sentences
from ..metrics.imsm import ClipEmbedder
from ..sampling.plan import Plan
from ..transfer import preload_clap
from ..types import Backbone
from .paintings import PaintingTasks
from .pairs import Split, TransferPair
from .restyles import Arm, ArmResults, PairResult, RestyleTasks
from .sets import SetScorer
from .settings import MAX_PAIRS, CannotRun, EvaluateSettings
from .tasks import Record, Task, TaskRunner


class EvaluationContext:
    def __init__(
        self,
        dataset: Path,
        settings: EvaluateSettings,
        runner: TaskRunner,
        own: tuple[Backbone, str] | None = None,
    ) -> None:
        self.dataset, self.settings, self.runner = dataset, settings, runner
        triplets, seed = read_dataset(dataset), int(settings.edit.seed)
        self.test, self.validation = (Split(triplets, s, seed) for s in ("test", "validation"))
        if not self.test.clips:
            raise MSTError(
                f"{bare_name(dataset)} has no test clips; add songs to it, and build it again."
            )
        self.restyles = RestyleTasks(settings, runner, own)
        self.sets = SetScorer(settings, runner, self.test)
        self.paintings = PaintingTasks(settings, runner)
        self.default = Arm(settings.edit, encoder=settings.encoder, adapter=settings.adapter)
        # Every restyle that was asked for.
        self.log: dict[tuple[str, str], tuple[Arm, PairResult]] = {}

    @cached_property
    def pairs(self) -> list[TransferPair]:
        pairs = self.test.pairs(self.settings.targets, self.settings.pairs or MAX_PAIRS + 1)
        if not pairs:
            raise CannotRun(
                f"Each clip is restyled as another genre, but the test split of {self.dataset} "
                f"has {len(self.test.genres)}; add songs of other genres, and build it again."
            )
        if len(pairs) > MAX_PAIRS:
            raise MSTError(f"There are over {MAX_PAIRS:,} test pairs; set a limit with --pairs.")
        return pairs

    @property
    def clips(self) -> list[Triplet]:
        """The test clips of an experiment that needs no pairs."""
        return self.test.clips[: self.settings.pairs or MAX_PAIRS]

    @cached_property
    def clip_embedder(self) -> ClipEmbedder | None:
        return ClipEmbedder(self.settings.clip) if self.settings.clip else None

    @cached_property
    def search_pairs(self) -> list[TransferPair]:
        return self.validation.pairs(1, min(self.settings.search_pairs, len(self.pairs)))

    @property
    def backbone(self) -> Backbone:
        return self.restyles.backbone_with(self.settings.adapter)

    def require_models(self) -> None:
        """Load all that a restyle and its scores need, as one that failed later would fail them all."""
        self.sets.require_models()
        Plan(self.backbone.recipe, self.settings.edit)
        preload_clap()
        if reason := self.restyles.unseen(self.settings.encoder):
            raise MSTError(reason)

    def require_describers(self) -> None:
        """Load all that describing a clip and scoring the words need."""
        preload_clap()
        embed_sentences(["music"])
        _ = self.clip_embedder

    def require_writer(self) -> None:
        self.require_describers()
        _ = self.paintings.writer

    def tasks(self, arms: Iterable[Arm], pairs: Sequence[TransferPair] | None = None) -> list[Task]:
        """For each of `arms`, a task for each of `pairs`, which are by default the test pairs."""
        pairs = self.pairs if pairs is None else pairs
        return [self.restyles.task(arm, pair) for arm in arms for pair in pairs]

    def run(
        self, arms: Iterable[Arm], pairs: Sequence[TransferPair] | None = None
    ) -> list[ArmResults]:
        """What came of each of `arms`, doing whatever has not been done."""
        arms, pairs = list(arms), self.pairs if pairs is None else pairs
        tasks = self.tasks(arms, pairs)
        outcomes = iter(zip(tasks, self.runner.run(tasks), strict=True))
        found = []
        for arm in arms:
            each = []
            for pair, (task, record) in zip(pairs, outcomes, strict=False):
                is_there = task.files and "error" not in record
                each.append(run := PairResult(pair, record, task.files[0] if is_there else None))
                if run.audio or (task.key, pair.name) not in self.log:
                    self.log[task.key, pair.name] = arm, run
            found.append(ArmResults(arm, each))
        return found

    def run_named[Name](
        self, arms: dict[Name, Arm], pairs: Sequence[TransferPair] | None = None
    ) -> dict[Name, ArmResults]:
        return dict(zip(arms, self.run(arms.values(), pairs), strict=True))


def description_tasks(context: EvaluationContext, clips: Sequence[Triplet]) -> dict[Triplet, Task]:
    code = context.runner.code()
    return context.runner.clip_tasks(
        "descriptions", "description", clips, _describe, lambda _: code
    )


def descriptions(context: EvaluationContext, clips: Sequence[Triplet]) -> dict[Triplet, str]:
    """The prompt of `mst describe`, from the sound alone, for each clip that can be read."""
    records = context.runner.run_each(description_tasks(context, clips)).items()
    return {clip: record["words"] for clip, record in records if "error" not in record}


def _describe(clip: Triplet) -> Record:
    return {"words": describe_music(read_audio(clip.audio)).prompt}
