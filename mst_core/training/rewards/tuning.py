"""Reward fine-tuning: a LoRA for each axis, on denoising loss + weight * reward loss."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

from ...errors import MSTError, require_choice, require_range
from ...features.picture import open_picture
from ...files import atomic
from ...painting.rewards.axes import AXES, REWARD_WEIGHTS
from ...painting.rewards.pipeline import Pipeline, load_pipeline, require_extra
from ...painting.rewards.storage import Rewards, load_rewards
from ...types import OnStep
from ..loop import History, Losses, Run, fit, require_run_folder, require_same_run
from ..team import Team
from .lora import new_lora, save_lora
from .objectives import Draw, Objectives
from .settings import TuneSettings
from .tables import Captioned, read_captioned

_LOSS_SCALE = 1024  # keeps float16's gradients from rounding to 0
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
    team: Team | None = None,
    on_step: OnStep = lambda done, total: None,
) -> dict[str, Tuned]:
    """Leave a LoRA in `folder` for each of `rewards`, going on from whatever is there already.

    `model` is what `load_pipeline` takes, or what it gave, which is left as it was. `pictures` is
    what `read_captioned` takes. An axis that `weights` leaves out has the paper's weight.
    """
    require_extra()
    folder, settings, team = Path(folder), settings or TuneSettings(), team or Team()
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
        load_pipeline(model, device or team.device, precision)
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
        objectives = Objectives(pipeline, deepcopy(models[axis]).to(where), settings)
        lora, checkpoint, stored = _files(folder, axis)
        team.gather([])  # nobody is still reading the record
        if team.rank == 0:
            with atomic(stored) as scratch:
                scratch.write_text(json.dumps(record, indent=1) + "\n")

        def save(step: int, lora: Path = lora, axis: str = axis) -> None:
            if step and team.rank == 0:
                save_lora(
                    pipeline.unet, lora, axis=axis, weight=f"{weights[axis]:g}", step=str(step)
                )

        with new_lora(pipeline.unet, settings.rank, settings.seed) as learned, torch.enable_grad():
            tuner = _Tuner(
                learned, objectives, examples, weights[axis], settings, team, save, on_step
            )
            warmup = min(_WARMUP, 1 + settings.steps // 10)
            run = Run(checkpoint, settings.steps, where, math.inf, warmup, team)
            history = fit(learned, tuner.gradients, run, settings.learning_rate)
            tuner.review(max(history["training"]), history)
        tuned[axis] = Tuned(axis, lora, weights[axis], history)
    team.gather([])
    return tuned


def hold_out(examples: Sequence[Captioned], seed: int) -> tuple[list[Captioned], list[Captioned]]:
    """Those to train on, and a few with other texts; or other pictures, if texts are too few."""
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
    """Of the signs alone, which stay the same in every precision."""
    return _digest(tensor.signbit().cpu().numpy().tobytes() for tensor in tensors)


@dataclass(eq=False)
class _Tuner:
    """Everything random follows from the seed and the step, never from the process or the past."""

    learned: nn.ParameterList
    objectives: Objectives
    examples: Sequence[Captioned]
    weight: float
    settings: TuneSettings
    team: Team
    save: Callable[[int], None]
    on_step: OnStep

    def __post_init__(self) -> None:
        self._training, self._held_out = hold_out(self.examples, self.settings.seed)
        self._order = lru_cache(maxsize=2)(self._shuffled)

    def gradients(self, first: int, history: History) -> Iterator[Losses]:
        most = self.settings.sampler_steps
        for step in count(first):
            self.on_step(step, self.settings.steps)
            if step % _REVIEW_EVERY == 0:
                self.review(step, history)
            rng = Random(f"{self.settings.seed} step {step}")
            draws = self._batch(step, rng)
            terms = {"denoising": self._mean(self.objectives.denoising_loss, draws)}
            if self.weight:
                # Earlier than the last quarter, the foreseen picture is too blurred to judge.
                loss = partial(self.objectives.reward_loss, steps=most - rng.randint(0, most // 4))
                terms["reward"] = self._mean(loss, draws, self.weight)
            self._share_gradients()
            total = terms["denoising"] + self.weight * terms.get("reward", 0)
            history.setdefault("training", {})[step + 1] = float(total)
            yield terms

    @torch.no_grad()
    def review(self, step: int, history: History) -> None:
        """Paint the held-out texts from the same noise each time, and write the LoRA so far."""
        draws = [Draw(self._held_out[i % len(self._held_out)], 2 * i) for i in range(_REVIEWED)]
        rewards = partial(self.objectives.rewards, steps=self.settings.sampler_steps)
        for name, measure in (("reward", rewards), ("denoising", self.objectives.denoising_loss)):
            history.setdefault(name, {})[step] = float(self._mean(measure, draws))
        self.save(step)

    def _shuffled(self, epoch: int) -> list[Captioned]:
        return Random(f"{self.settings.seed} {epoch}").sample(self._training, len(self._training))

    def _batch(self, step: int, rng: Random) -> list[Draw]:
        size = self.settings.batch
        places = (divmod(i, len(self._training)) for i in range(step * size, (step + 1) * size))
        return [Draw(self._order(epoch)[index], rng.getrandbits(63)) for epoch, index in places]

    def _mean(
        self, measure: Callable[[Sequence[Draw]], Tensor], draws: Sequence[Draw], weight: float = 1
    ) -> Tensor:
        """Over every process's share. Where gradients are on, this process's are left behind."""
        own, total = self.team.share(draws), self.learned[0].new_zeros(())
        for start in range(0, len(own), self.settings.rows):
            part = measure(own[start : start + self.settings.rows]).sum() / len(draws)
            if torch.is_grad_enabled():
                (_LOSS_SCALE * weight * part).backward()
            total += part.detach()
        return self.team.total(total)

    def _share_gradients(self) -> None:
        """In one message: SDXL's LoRA has over a thousand tensors."""
        own = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.learned]
        flat = self.team.total(torch.cat([grad.flatten() for grad in own])) / _LOSS_SCALE
        if not flat.isfinite().all():
            raise MSTError(
                "The gradients are not numbers (NaN or infinity); set precision to bfloat16 or "
                "float32, or lower learning_rate."
            )
        for weight, grad in zip(self.learned, flat.split([g.numel() for g in own]), strict=True):
            weight.grad = grad.view_as(weight).clone()
