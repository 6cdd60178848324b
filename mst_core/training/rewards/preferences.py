"""Training reward models on pairwise preferences (MusePainter, equation 13)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from scipy.stats import binomtest
from torch import Tensor

from ...errors import MSTError, bare_name
from ...files import require_outputs
from ...painting.rewards.network import Layout, Record, RewardModel
from ...painting.rewards.storage import find_rewards, save_reward
from ...types import OnStep
from ...weights import find_device
from ..loop import Losses, Run, fit
from .features import PairFeatures
from .folds import Folds, fold
from .settings import LEAST_STEPS, RewardSettings
from .tables import Preference, read_preferences

LEAST_PAIRS = 10
_SCORED_AT_ONCE = 2048


@dataclass(frozen=True)
class TrainedReward:
    axis: str
    path: Path
    pairs: int
    held_out: Record | None  # none where no pair can be held out with its pictures
    unseen: str
    beats_chance: bool

    def __str__(self) -> str:
        made = f"{self.axis}: {self.path}, from {self.pairs} pairs."
        if self.held_out is None:
            return f"{made} They share too few pictures to hold any out, so it is untested."
        accuracy, pairs = self.held_out
        doubt = "" if self.beats_chance else " That may be chance; collect more preferences."
        return (
            f"{made} Right on {accuracy:.0%} of {pairs} held-out pairs (new {self.unseen}).{doubt}"
        )


def ranking_loss(preferred: Tensor, other: Tensor) -> Tensor:
    """Equation 13 for each pair of scores: -log sigmoid(preferred - other)."""
    return torch.nn.functional.softplus(other - preferred)


@torch.inference_mode(False)
def train_rewards(
    table: str | Path,
    folder: str | Path,
    settings: RewardSettings | None = None,
    *,
    device: str | None = None,
    on_step: OnStep = lambda done, total: None,
) -> dict[str, TrainedReward]:
    """Leave a reward model in `folder` for each axis in `table`.

    Its accuracy comes from cross-validation, in which held-out pairs decide nothing, not even
    when to stop. The model that is kept has then learned from every pair.
    """
    table, folder, settings = Path(table), Path(folder), settings or RewardSettings()
    where, by_axis = find_device(device), read_preferences(table)
    paths = {axis: folder / f"{axis}.safetensors" for axis in by_axis}
    for axis, pairs in by_axis.items():
        if len(pairs) < LEAST_PAIRS:
            raise MSTError(
                f"{bare_name(table)} has {len(pairs)} pairs for {axis}, but {LEAST_PAIRS} are "
                "needed; collect more, or take those rows out."
            )
    require_outputs(
        [], [table], unnamed=paths.values(), is_ours=lambda path: path in find_rewards(path.parent)
    )
    every = [pair for pairs in by_axis.values() for pair in pairs]
    encoded, trained = PairFeatures(every, settings, folder / "cache", where, on_step), {}
    for done, (axis, pairs) in enumerate(by_axis.items()):
        on_step(done, len(by_axis))
        widths = encoded.features.shape[1], encoded.texts.shape[1]
        layout, rows = Layout(axis, settings.encoder, settings.side, *widths), encoded.rows(pairs)
        folds = fold(pairs, settings.folds, settings.seed)
        record, beats_chance = _cross_validated(layout, encoded, pairs, folds, settings)
        model = _fitted(layout, encoded, rows, settings)
        model.record = record
        save_reward(model, paths[axis])
        trained[axis] = TrainedReward(
            axis, paths[axis], len(pairs), record, folds.unseen, beats_chance
        )
    return trained


def _cross_validated(
    layout: Layout,
    encoded: PairFeatures,
    pairs: Sequence[Preference],
    folds: Folds,
    settings: RewardSettings,
) -> tuple[Record | None, bool]:
    rows, right, distinct = encoded.rows(pairs), [], set()
    for training, held_out in folds.parts:
        preferred, other = _scores(
            _fitted(layout, encoded, rows[training], settings), encoded, rows[held_out]
        )
        right += (preferred > other).tolist()
        distinct |= {frozenset(pairs[index]) for index in held_out}
    if not right:
        return None, False
    accuracy = sum(right) / len(right)
    # Several raters of one pair are not so many trials.
    test = binomtest(round(accuracy * len(distinct)), len(distinct), alternative="greater")
    return Record(accuracy, len(right)), bool(test.pvalue < 0.01)


@torch.enable_grad()
def _fitted(
    layout: Layout, encoded: PairFeatures, rows: Tensor, settings: RewardSettings
) -> RewardModel:
    steps = max(LEAST_STEPS, settings.epochs * math.ceil(len(rows) / settings.batch))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = RewardModel(layout)
        sample = rows[torch.randperm(len(rows))[:_SCORED_AT_ONCE]]
        texts, features, meanings = encoded.inputs(sample)
        model.picture_scale.fit(features, floor=0.01 * float(features.std()))
        model.text_scale.fit(texts, floor=layout.text_width**-0.5)
        model.likeness_scale.fit((texts * meanings).sum(1, True), floor=0.02)

        def gradients(*_: object) -> Iterator[Losses]:
            while True:
                for batch in rows[torch.randperm(len(rows))].split(settings.batch):
                    ranking_loss(*model(*encoded.inputs(batch)).chunk(2)).mean().backward()
                    yield {}

        def schedule(step: int) -> float:
            return min(10 * (step + 1) / steps, (steps - step) / (0.9 * steps))

        run = Run(None, steps, torch.device("cpu"))
        fit(model, gradients, run, settings.learning_rate, schedule=schedule, max_norm=math.inf)
    scores = _scores(model.eval().requires_grad_(False), encoded, rows)
    if not scores.isfinite().all():
        raise MSTError("The scores are not numbers (NaN or infinity); lower learning_rate.")
    # One unit for every model lets their scores be added, and gives equation 14's weight a meaning.
    spread = (scores[0] - scores[1]).square().mean().div(2).sqrt().clamp(min=1e-6)
    model.score_scale.mean, model.score_scale.spread = scores.mean()[None], spread[None]
    return model


def _scores(model: RewardModel, encoded: PairFeatures, rows: Tensor) -> Tensor:
    """(2, pairs): of the preferred pictures, and of the others."""
    parts = [model(*encoded.inputs(part)).view(2, -1) for part in rows.split(_SCORED_AT_ONCE)]
    return torch.cat(parts, dim=1)
