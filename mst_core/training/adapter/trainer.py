"""Training an adapter: the one function that the node and the command line call."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from ...backbones.adapter.mount import Shown
from ...backbones.adapter.network import CrossAdapter, Layout
from ...backbones.adapter.storage import save_adapter
from ...data.dataset import Triplet, read_dataset
from ...errors import MSTError, bare_name
from ...features.vision import Encoder, picture_encoders
from ...files import atomic
from ...types import OnStep
from ..loop import History, Losses, Run, fit, require_run_folder, require_same_run
from ..team import Team
from .course import Course, Lesson
from .examples import Examples
from .plot import plot_losses
from .settings import TrainSettings

ADAPTER, BEST, PLOT = "adapter.safetensors", "best.safetensors", "loss.png"
_RECORD, _CHECKPOINT = "run.json", "checkpoint.pt"
_LOSS_SCALE = 256  # keeps a half-precision backbone's gradients from rounding to 0
_MOST_VALIDATIONS = 50


class Draw(NamedTuple):
    triplet: Triplet
    has_words: bool
    has_picture: bool
    seed: int


@dataclass(frozen=True)
class Trained:
    folder: Path
    history: History

    def __str__(self) -> str:
        lines = [f"The adapter is {self.folder / ADAPTER}, and {PLOT} beside it shows the loss."]
        if not (losses := list(self.history.get("validation", {}).values())):
            return f"{lines[0]}\nThe dataset has no validation split, so nothing was validated."
        lines.append(f"Validation loss: {losses[0]:.4g} with no adapter, {losses[-1]:.4g} with it.")
        if min(losses) > 0.99 * losses[0]:
            lines.append(
                "It has learned little; try more songs, or another learning_rate (0.001 suits most)."
            )
        elif losses[-1] > 1.01 * min(losses):
            lines.append(f"It was lowest earlier, at {min(losses):.4g}: that is {BEST}.")
        return "\n".join(lines)


def plan_training(dataset: Path, folder: Path) -> list[Triplet]:
    """The triplets that a run uses, after every check that needs no model."""
    triplets = [triplet for triplet in read_dataset(dataset) if triplet.split != "test"]
    if not any(triplet.split == "train" for triplet in triplets):
        raise MSTError(
            f"{bare_name(dataset)} has nothing in its training split; add songs and build again."
        )
    require_run_folder(
        folder / _RECORD, [folder / name for name in (ADAPTER, BEST, PLOT, _CHECKPOINT)]
    )
    return triplets


@torch.inference_mode(False)
def train_adapter(
    course: Course,
    dataset: Path,
    folder: Path,
    settings: TrainSettings | None = None,
    *,
    clip: Encoder | None = None,
    team: Team | None = None,
    on_step: OnStep = lambda done, total: None,
) -> Trained:
    """Leave an adapter in `folder`, going on from whatever is there already.

    `on_step` follows the cache and then the training, and cancels by raising.
    """
    settings, team = settings or TrainSettings(), team or Team()
    triplets = plan_training(dataset, folder)
    encoders = {name: picture_encoders(clip)[name] for name in settings.encoder.split("+")}
    examples = Examples(triplets, course, encoders, folder / "cache")
    record = {"version": 1, "backbone": course.mount.backbone, **asdict(settings)}
    record |= {"dataset or weights": examples.fingerprint}
    require_same_run(folder / _CHECKPOINT, folder / _RECORD, record, ("epochs", "rows"))
    examples.prepare(team, on_step)
    if team.rank == 0:
        with atomic(folder / _RECORD) as scratch:
            scratch.write_text(json.dumps(record, indent=1) + "\n")

    models = {name: encoder.model for name, encoder in encoders.items()}
    widths = {name: rows.shape[1] for name, rows in examples.features(triplets[:1]).items()}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        adapter = CrossAdapter(Layout.on(course.mount, models, widths, settings.tokens))
    trainer = _Trainer(adapter, course, examples, triplets, settings, team, folder, on_step)
    steps = trainer.steps
    run = Run(folder / _CHECKPOINT, steps, course.device, math.inf, min(200, 1 + steps // 10), team)
    with torch.enable_grad():
        history = fit(adapter, trainer.gradients, run, settings.learning_rate)
    trainer.review(max(history["training"]), history)
    if team.rank == 0:
        save_adapter(adapter, folder / ADAPTER)
    team.gather([])
    return Trained(folder, history)


@dataclass(eq=False)
class _Trainer:
    """Everything random follows from the seed and the step, never from the process or the past."""

    adapter: CrossAdapter
    course: Course
    examples: Examples
    triplets: Sequence[Triplet]
    settings: TrainSettings
    team: Team
    folder: Path
    on_step: OnStep

    def __post_init__(self) -> None:
        self._training = [triplet for triplet in self.triplets if triplet.split == "train"]
        self._epoch_steps = math.ceil(len(self._training) / self.settings.batch)
        self.steps = self.settings.epochs * self._epoch_steps
        self._order = lru_cache(maxsize=1)(self._shuffled)

    def gradients(self, first: int, history: History) -> Iterator[Losses]:
        every = self._epoch_steps * math.ceil(self.settings.epochs / _MOST_VALIDATIONS)
        for step in count(first):
            self.on_step(step, self.steps)
            if step % every == 0:
                self.review(step, history)
            loss = self._mean_loss(self._batch(step))
            self._share_gradients()
            history.setdefault("training", {})[step + 1] = float(loss)
            yield {"loss": loss}

    @torch.no_grad()
    def review(self, step: int, history: History) -> None:
        """Validate on the same noise each time, with words and without, and plot."""
        held_out = [triplet for triplet in self.triplets if triplet.split == "validation"]
        draws = [
            Draw(triplet, has_words, True, 2 * index + has_words)
            for index, triplet in enumerate(held_out)
            for has_words in (False, True)
        ]
        if draws:
            losses = history.setdefault("validation", {})
            losses[step] = float(self._mean_loss(draws))
            if step and losses[step] == min(losses.values()) and self.team.rank == 0:
                save_adapter(self.adapter, self.folder / BEST)
        if step and self.team.rank == 0:
            title = f"Cross-adapter on {self.course.mount.backbone}"
            plot_losses(history, self._epoch_steps, title, self.folder / PLOT)

    def _shuffled(self, epoch: int) -> list[Triplet]:
        return Random(f"{self.settings.seed} {epoch}").sample(self._training, len(self._training))

    def _batch(self, step: int) -> list[Draw]:
        settings, (epoch, index) = self.settings, divmod(step, self._epoch_steps)
        rng = Random(f"{settings.seed} step {step}")
        return [
            Draw(
                triplet,
                rng.random() >= settings.text_drop,
                rng.random() >= settings.picture_drop,
                rng.getrandbits(63),
            )
            for triplet in self._order(epoch)[index * settings.batch : (index + 1) * settings.batch]
        ]

    def _mean_loss(self, draws: Sequence[Draw]) -> Tensor:
        """Over every process's share. Where gradients are on, this process's are left behind."""
        own, total = self.team.share(draws), torch.zeros((), device=self.course.device)
        for start in range(0, len(own), self.settings.rows):
            loss = self._losses(own[start : start + self.settings.rows]).sum() / len(draws)
            if torch.is_grad_enabled():
                (_LOSS_SCALE * loss).backward()
            total += loss.detach()
        return self.team.total(total)

    def _losses(self, draws: Sequence[Draw]) -> Tensor:
        features = self.examples.features([draw.triplet for draw in draws])
        keys, values = self.adapter({n: x.to(self.course.device) for n, x in features.items()})
        values = values * values.new_tensor([draw.has_picture for draw in draws])[:, None, None]
        lessons = [
            Lesson(self.examples.music(triplet), has_words, torch.Generator().manual_seed(seed))
            for triplet, has_words, _, seed in draws
        ]
        with self.team.autocast():
            return self.course.losses(lessons, Shown(self.course.mount, keys, values))

    def _share_gradients(self) -> None:
        for weight in self.adapter.parameters():
            own = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self.team.total(own).div_(_LOSS_SCALE)
            if not weight.grad.sum().isfinite():
                raise MSTError(
                    "The gradients are not numbers; "
                    "lower learning_rate, or run the model in bfloat16 or float32."
                )
