"""All that an experiment has to work with. Each part is made when it is first asked for."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ..data.dataset import Triplet, read_dataset
from ..errors import MSTError, bare_name
from ..features.text import embed_sentences
from ..metrics.imsm import Viewer
from ..sampling.plan import Plan
from ..transfer import require_listener
from ..types import Backbone
from .arms import Arm, Run, Runs
from .findings import CannotRun
from .keys import package_content
from .pairs import Pair, Split
from .restyles import Restyles
from .sets import Sets
from .settings import MAX_PAIRS, EvaluateSettings
from .studio import Studio
from .work import Task, Work


class Bench:
    def __init__(
        self,
        dataset: Path,
        settings: EvaluateSettings,
        work: Work,
        own: tuple[Backbone, str] | None = None,
    ) -> None:
        self.dataset, self.settings, self.work = dataset, settings, work
        triplets, seed = read_dataset(dataset), int(settings.edit.seed)
        self.test, self.validation = (Split(triplets, s, seed) for s in ("test", "validation"))
        if not self.test.clips:
            raise MSTError(
                f"{bare_name(dataset)} has no test clips; add songs to it, and build it again."
            )
        self.restyles = Restyles(settings, work, own)
        self.sets = Sets(settings, work, self.test, self.restyles.content)
        self.studio = Studio(settings, work, self.restyles.content)
        self.default = Arm(settings.edit, encoder=settings.encoder, adapter=settings.adapter)
        self.log: dict[tuple[str, str], tuple[Arm, Run]] = {}  # every restyle that was asked for

    @cached_property
    def pairs(self) -> list[Pair]:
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
    def code(self) -> str:
        return package_content()

    @cached_property
    def viewer(self) -> Viewer | None:
        return Viewer(self.settings.clip) if self.settings.clip else None

    @cached_property
    def search_pairs(self) -> list[Pair]:
        return self.validation.pairs(1, min(self.settings.search_pairs, len(self.pairs)))

    @property
    def backbone(self) -> Backbone:
        return self.restyles.carrier(self.settings.adapter)

    def require_models(self) -> None:
        """Load all that a restyle and its scores need, as one that failed later would fail them all."""
        self.sets.require_models()
        Plan(self.backbone.recipe, self.settings.edit)
        require_listener()
        if reason := self.restyles.unseen(self.settings.encoder):
            raise MSTError(reason)

    def require_listeners(self) -> None:
        """Load all that describing a clip and scoring the words need."""
        require_listener()
        embed_sentences(["music"])
        _ = self.viewer

    def require_writer(self) -> None:
        self.require_listeners()
        _ = self.studio.writer

    def tasks(self, arms: Iterable[Arm], pairs: Sequence[Pair] | None = None) -> list[Task]:
        """For each of `arms`, a task for each of `pairs`, which are by default the test pairs."""
        pairs = self.pairs if pairs is None else pairs
        return [self.restyles.task(arm, pair) for arm in arms for pair in pairs]

    def run(self, arms: Iterable[Arm], pairs: Sequence[Pair] | None = None) -> list[Runs]:
        """What came of each of `arms`, doing whatever has not been done."""
        arms, pairs = list(arms), self.pairs if pairs is None else pairs
        tasks = self.tasks(arms, pairs)
        outcomes = iter(zip(tasks, self.work.do(tasks), strict=True))
        found = []
        for arm in arms:
            each = []
            for pair, (task, record) in zip(pairs, outcomes, strict=False):
                is_there = task.files and "error" not in record
                each.append(run := Run(pair, record, task.files[0] if is_there else None))
                if run.audio or (task.key, pair.name) not in self.log:
                    self.log[task.key, pair.name] = arm, run
            found.append(Runs(arm, each))
        return found

    def run_named(
        self, arms: dict[str, Arm], pairs: Sequence[Pair] | None = None
    ) -> dict[str, Runs]:
        return dict(zip(arms, self.run(arms.values(), pairs), strict=True))
