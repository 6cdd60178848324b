"""An arm's results as one set: the paper's metrics, and distances from real music."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

from torch import Tensor, stack
from torch.nn import functional

from ..cache import digest
from ..data.dataset import Triplet
from ..features.clip import clip_digest
from ..metrics import sets
from ..metrics.clap_scores import clap_embedding
from ..metrics.clips import ScoredClip
from ..metrics.imsm import ClipEmbedder
from ..metrics.reference import MetricModels, load_embedders
from ..types import Score
from .pairs import Split
from .restyles import ArmResults, PairResult
from .settings import EvaluateSettings
from .tasks import Record, Task, TaskRunner

_SHOWN = (
    "fad", "fd", "kad", "fd_clap", "kad_clap", "clap_score", "imsm", "f0_pcc", "chroma_similarity",
    "melody_kept", "tune_kept",
)  # fmt: skip
_ENOUGH_REAL = 100  # clips, or as many as there are results if those are more


class SetScorer:
    def __init__(
        self,
        settings: EvaluateSettings,
        runner: TaskRunner,
        test: Split,
    ) -> None:
        self._models = MetricModels(settings.vggish, settings.cnn14, settings.clip)
        self._settings, self._runner, self._test = settings, runner, test

    def require_models(self) -> None:
        load_embedders(self._models)
        if self._models.clip:
            ClipEmbedder(self._models.clip)

    def score(self, found: Sequence[ArmResults]) -> list[dict[str, Score]]:
        """For each of `found`, its scores by name. A set that cannot be scored has none."""
        made = {n: [run for run in runs.each if run.audio] for n, runs in enumerate(found)}
        tasks = {n: self._task(each, self._reference(found[n])) for n, each in made.items() if each}
        records = self._runner.run_each(tasks)
        return [
            {name: Score(**score) for name, score in records.get(n, {}).get("scores", {}).items()}
            for n in made
        ]

    def centres(self, genres: Sequence[str]) -> dict[str, Tensor]:
        """The mean CLAP embedding, of unit length, of each genre that has a readable clip."""
        real = {genre: self._readable(self._test.genres[genre][:_ENOUGH_REAL]) for genre in genres}
        return {
            genre: functional.normalize(
                stack([_embedding(clip) for clip in clips]).mean(dim=0), dim=0
            )
            for genre, clips in real.items()
            if clips
        }

    def _reference(self, runs: ArmResults) -> list[Triplet]:
        """The same for any two arms on the same pairs, as a distance depends on the set's size."""
        genres = {run.pair.target.genre for run in runs.each}
        real = [clip for clip in self._test.clips if clip.genre in genres]
        return self._readable(real[: max(_ENOUGH_REAL, len(runs.each))])

    def _readable(self, clips: Sequence[Triplet]) -> list[Triplet]:
        """Hearing each first shares that work out, and keeps a damaged one from spoiling a set."""
        runner = self._runner
        tasks = runner.clip_tasks("embeddings", "sound", clips, _hear, lambda _: runner.code())
        return [clip for clip, record in runner.run_each(tasks).items() if "error" not in record]

    @cached_property
    def _models_key(self) -> object:
        vggish, cnn14, clip = self._settings.vggish, self._settings.cnn14, self._settings.clip
        return (
            vggish and self._runner.content(vggish),
            cnn14 and self._runner.content(cnn14),
            clip and clip_digest(clip),
        )

    def _task(self, runs: Sequence[PairResult], real: Sequence[Triplet]) -> Task:
        pictured = self._models.clip is not None
        pairs = [
            sets.Pair(pair.source.audio, audio, pair.caption, pair.target.image)
            for pair, _, audio in runs
            if audio
        ]
        key = digest(
            "set",
            self._runner.code(),
            self._models_key,
            [
                (
                    run.audio and run.audio.name,
                    pictured and self._runner.content(run.pair.target.image),
                )
                for run in runs
            ],
            [self._runner.content(clip.audio) for clip in real],
        )

        def make() -> Record:
            scores = sets.score_set(
                pairs, [clip.audio for clip in real], models=self._models
            ).scores
            return {"scores": {name: asdict(scores[name]) for name in _SHOWN}}

        return Task(key, f"the set of {len(runs)} from {runs[0].pair.name}", make)


def _embedding(clip: Triplet) -> Tensor:
    return clap_embedding(ScoredClip(clip.audio))


def _hear(clip: Triplet) -> Record:
    _embedding(clip)
    return {}
