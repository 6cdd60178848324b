"""Training an adapter: the one function that the node and the command line call."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor

from ...backbones.adapter.mount import ImageKeysValues
from ...backbones.adapter.network import AdapterLayout, CrossAdapter
from ...backbones.adapter.storage import save_adapter
from ...data.dataset import Triplet, read_dataset
from ...distributed import SINGLE_PROCESS, DistributedContext
from ...errors import MSTError, bare_name
from ...features.vision import ClipChoice, picture_encoders
from ...types import OnStep
from ..loop import History
from ..trainer import Batches, Trainer, require_run_folder, require_same_run, write_record
from .examples import EncodedDataset
from .objective import Objective, TrainingExample
from .plot import plot_losses
from .settings import TrainSettings

ADAPTER, BEST, PLOT = "adapter.safetensors", "best.safetensors", "loss.png"
_RECORD, _CHECKPOINT = "run.json", "checkpoint.pt"
_MOST_VALIDATIONS = 50


class _Example(NamedTuple):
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
    objective: Objective,
    dataset: Path,
    folder: Path,
    settings: TrainSettings | None = None,
    *,
    clip: ClipChoice = None,
    processes: DistributedContext = SINGLE_PROCESS,
    on_step: OnStep = lambda done, total: None,
) -> Trained:
    """Leave an adapter in `folder`, going on from whatever is there already.

    `on_step` follows the cache and then the training, and cancels by raising.
    """
    settings = settings or TrainSettings()
    triplets = plan_training(dataset, folder)
    encoders = {name: picture_encoders(clip)[name] for name in settings.encoder.split("+")}
    examples = EncodedDataset(triplets, objective, encoders, folder / "cache")
    record = {"version": 1, "backbone": objective.mount.backbone, **asdict(settings)}
    record |= {"dataset or weights": examples.fingerprint}
    require_same_run(folder / _CHECKPOINT, folder / _RECORD, record, ("epochs", "rows"))
    examples.prepare(processes, on_step)
    write_record(folder / _RECORD, record, processes)

    models = {name: encoder.model for name, encoder in encoders.items()}
    widths = {name: rows.shape[1] for name, rows in examples.features(triplets[:1]).items()}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        adapter = CrossAdapter(AdapterLayout.on(objective.mount, models, widths, settings.tokens))
    trainer = Trainer(adapter, objective.device, processes, settings.rows, loss_scale=256)
    batches = Batches([t for t in triplets if t.split == "train"], settings.batch, settings.seed)
    # Validation has the same noise each time, with words and without.
    held_out = [
        _Example(triplet, has_words, True, 2 * index + has_words)
        for index, triplet in enumerate(t for t in triplets if t.split == "validation")
        for has_words in (False, True)
    ]

    def loss(draws: Sequence[_Example]) -> Tensor:
        features = examples.features([draw.triplet for draw in draws])
        keys, values = adapter({name: x.to(objective.device) for name, x in features.items()})
        values = values * values.new_tensor([draw.has_picture for draw in draws])[:, None, None]
        batch = [
            TrainingExample(examples.music(triplet), has_words, torch.Generator().manual_seed(seed))
            for triplet, has_words, _, seed in draws
        ]
        with processes.autocast():
            return objective.losses(batch, ImageKeysValues(objective.mount, keys, values))

    def validate(step: int, history: History) -> None:
        if held_out:
            losses = history.setdefault("validation", {})
            losses[step] = float(trainer.mean(loss, held_out))
            if step and losses[step] == min(losses.values()) and processes.is_main:
                save_adapter(adapter, folder / BEST)
        if step and processes.is_main:
            title = f"Cross-adapter on {objective.mount.backbone}"
            plot_losses(history, batches.epoch_steps, title, folder / PLOT)

    history = trainer.fit(
        lambda step: {"loss": trainer.mean(loss, with_dropout(batches.at(step), step, settings))},
        validate,
        folder / _CHECKPOINT,
        steps=settings.epochs * batches.epoch_steps,
        validate_every=batches.epoch_steps * math.ceil(settings.epochs / _MOST_VALIDATIONS),
        learning_rate=settings.learning_rate,
        on_step=on_step,
    )
    if processes.is_main:
        save_adapter(adapter, folder / ADAPTER)
    processes.wait()
    return Trained(folder, history)


def with_dropout(batch: Sequence[Triplet], step: int, settings: TrainSettings) -> list[_Example]:
    """Decide which examples of a step lose their words or their picture, and seed their noise."""
    rng, drops = Random(f"{settings.seed} step {step}"), (settings.text_drop, settings.picture_drop)
    return [
        _Example(triplet, rng.random() >= drops[0], rng.random() >= drops[1], rng.getrandbits(63))
        for triplet in batch
    ]
