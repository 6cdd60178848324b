"""Reward fine-tuning: a LoRA for each axis, on denoising loss + weight * reward loss."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ...distributed import SINGLE_PROCESS, DistributedContext
from ...errors import MSTError, require_choice, require_range
from ...features.picture import open_picture
from ...painting.rewards.axes import AXES, REWARD_WEIGHTS
from ...painting.rewards.pipeline import Pipeline, load_pipeline, require_diffusers
from ...painting.rewards.storage import Rewards, load_rewards
from ...types import OnStep
from ..loop import History, Losses
from ..trainer import Batches, Trainer, require_run_folder, require_same_run, write_record
from .lora import new_lora, save_lora
from .objectives import Draw, RewardLosses
from .settings import TuneSettings
from .tables import Captioned, read_captioned

_REVIEW_EVERY, _WARMUP = 1000, 500  # steps, as in the paper
_REVIEWED = 8  # held-out pictures painted at each review


@dataclass(frozen=True)
class Tuned:
    """`history` has the held-out "reward" and "denoising" loss by step; step 0 has no LoRA."""

    axis: str
    path: Path
    weight: float
    history: History

    def __str__(self) -> str:
        (before, *_, after), (was, *_, now) = (
            self.history[name].values() for name in ("reward", "denoising")
        )
        advice = "" if after > before else " It did not rise; try more steps or a higher weight."
        return (
            f"{self.axis}: {self.path}, at weight {self.weight:g}. Held out, the denoising loss "
            f"went from {was:.4g} to {now:.4g}, and the reward from {before:+.2f} to {after:+.2f}."
            f"{advice}"
        )


@torch.inference_mode(False)
def train_image_loras(
    model: str | Path | Pipeline,
    pictures: str | Path,
    rewards: Rewards,
    folder: str | Path,
    weights: Mapping[str, float] | None = None,
    settings: TuneSettings | None = None,
    *,
    device: str | None = None,
    precision: str = "auto",
    processes: DistributedContext = SINGLE_PROCESS,
    on_step: OnStep = lambda done, total: None,
) -> dict[str, Tuned]:
    """Leave a LoRA in `folder` for each of `rewards`, going on from whatever is there already.

    `model` is what `load_pipeline` takes, or what it gave, which is left as it was. `pictures` is
    what `read_captioned` takes. An axis that `weights` leaves out has the paper's weight.
    """
    require_diffusers()
    folder, settings = Path(folder), settings or TuneSettings()
    models, examples = load_rewards(rewards), read_captioned(Path(pictures))
    if not models:
        raise MSTError("No reward model was given; make one with mst train reward.")
    for axis, weight in (weights or {}).items():
        require_choice("A weight's axis", axis, AXES)
        require_range(f"The weight for {axis}", weight, 0, 100)
        if axis not in models:
            raise MSTError(f"{axis} has a weight, but no reward model for it was given; add one.")
    weights = REWARD_WEIGHTS | dict(weights or {})
    shared = {"version": 1, **asdict(settings)}
    shared["set of pictures"] = _digest(repr((e.text, e.picture.digest)).encode() for e in examples)
    records = {
        axis: shared | {"weight": weights[axis], "reward model": _fingerprint(reward.parameters())}
        for axis, reward in models.items()
    }
    for axis, record in records.items():
        _require_place(folder, axis, record)
    for picture in {example.picture for example in examples}:
        open_picture(picture.path)  # one that is cut short must not stop a run hours in
    pipeline: Pipeline = (
        load_pipeline(model, device or processes.device, precision)
        if isinstance(model, str | Path)
        else model
    )
    pipeline.unet.enable_gradient_checkpointing()
    pipeline.vae.enable_gradient_checkpointing()
    tuned = {}
    for axis, record in records.items():
        record["image model"] = _fingerprint(
            pipeline.unet.mid_block.attentions[0].proj_in.parameters()
        )
        _require_place(folder, axis, record)
        where = pipeline.unet.device
        objectives = RewardLosses(pipeline, deepcopy(models[axis]).to(where), settings)
        write_record(_files(folder, axis)[2], record, processes)
        with new_lora(pipeline.unet, settings.rank, settings.seed) as learned:
            trainer = Trainer(learned, where, processes, settings.rows, loss_scale=1024)
            tuned[axis] = _tune(
                trainer,
                pipeline,
                objectives,
                examples,
                axis,
                weights[axis],
                folder,
                settings,
                on_step,
            )
    processes.wait()
    return tuned


def _tune(
    trainer: Trainer,
    pipeline: Pipeline,
    objectives: RewardLosses,
    examples: Sequence[Captioned],
    axis: str,
    weight: float,
    folder: Path,
    settings: TuneSettings,
    on_step: OnStep,
) -> Tuned:
    (lora, checkpoint, _), most = _files(folder, axis), settings.sampler_steps
    training, held_out = hold_out(examples, settings.seed)
    batches = Batches(training, settings.batch, settings.seed)

    def losses(step: int) -> Losses:
        rng = Random(f"{settings.seed} step {step}")
        draws = [Draw(example, rng.getrandbits(63)) for example in batches.full_at(step)]
        terms = {"denoising": trainer.mean(objectives.denoising_loss, draws)}
        if weight:
            # Earlier than the last quarter, the foreseen picture is too blurred to judge.
            loss = partial(objectives.reward_loss, steps=most - rng.randint(0, most // 4))
            terms["reward"] = trainer.mean(loss, draws, weight=weight)
        return terms

    def validate(step: int, history: History) -> None:
        """Paint the held-out texts from the same noise each time, and write the LoRA so far."""
        draws = [Draw(held_out[i % len(held_out)], 2 * i) for i in range(_REVIEWED)]
        rewards = partial(objectives.rewards, steps=most)
        for name, measure in (("reward", rewards), ("denoising", objectives.denoising_loss)):
            history.setdefault(name, {})[step] = float(trainer.mean(measure, draws))
        if step and trainer.processes.is_main:
            save_lora(pipeline.unet, lora, axis=axis, weight=f"{weight:g}", step=str(step))

    history = trainer.fit(
        losses,
        validate,
        checkpoint,
        steps=settings.steps,
        validate_every=_REVIEW_EVERY,
        learning_rate=settings.learning_rate,
        on_step=on_step,
        longest_warmup=_WARMUP,
    )
    return Tuned(axis, lora, weight, history)


def hold_out(examples: Sequence[Captioned], seed: int) -> tuple[list[Captioned], list[Captioned]]:
    """Split off a few examples with other texts, or with other pictures if texts are too few."""
    texts = [example.text.casefold() for example in examples]
    keys = texts if len(set(texts)) >= 5 else [example.picture.digest for example in examples]
    distinct = sorted(set(keys))
    held = set(Random(seed).sample(distinct, min(_REVIEWED, 1 + len(distinct) // 10)))
    return (
        [example for example, key in zip(examples, keys, strict=True) if key not in held],
        list({key: one for one, key in zip(examples, keys, strict=True) if key in held}.values()),
    )


def _files(folder: Path, axis: str) -> tuple[Path, Path, Path]:
    """The LoRA, its checkpoint, and the record of its run."""
    return folder / f"{axis}-lora.safetensors", folder / f"{axis}.pt", folder / f"{axis}-run.json"


def _require_place(folder: Path, axis: str, record: Mapping[str, object]) -> None:
    lora, checkpoint, stored = _files(folder, axis)
    require_run_folder(stored, [lora, checkpoint])
    require_same_run(checkpoint, stored, record, free=("steps", "rows"))


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def _fingerprint(tensors: Iterable[Tensor]) -> str:
    """A digest of the weights' signs, which stay the same in every precision."""
    return _digest(tensor.signbit().cpu().numpy().tobytes() for tensor in tensors)
