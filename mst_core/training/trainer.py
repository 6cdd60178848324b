"""Training on a dataset, as adapters, painters and LoRAs do: batches, processes and run records.

Everything random follows from the seed and the step, never from the process or the past. So a run
gives the same weights whether or not it was resumed, and on any number of processes.
"""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from ..distributed import DistributedContext
from ..errors import MSTError, bare_name
from ..files import require_outputs, resolved, write_file
from ..types import OnStep
from .loop import History, Losses, Run, fit


class Batches[Example]:
    """`examples` in batches of `size`, shuffled anew for each epoch."""

    def __init__(self, examples: Sequence[Example], size: int, seed: int) -> None:
        self._size, self._count = size, len(examples)
        self.epoch_steps = math.ceil(len(examples) / size)
        self._shuffled = lru_cache(maxsize=2)(
            lambda epoch: Random(f"{seed} {epoch}").sample(examples, len(examples))
        )

    def at(self, step: int) -> list[Example]:
        """The last batch of an epoch may be short."""
        epoch, index = divmod(step, self.epoch_steps)
        return self._shuffled(epoch)[index * self._size : (index + 1) * self._size]

    def full_at(self, step: int) -> list[Example]:
        """A batch that runs on into the next epoch, so that it is never short."""
        places = (divmod(step * self._size + i, self._count) for i in range(self._size))
        return [self._shuffled(epoch)[index] for epoch, index in places]


@dataclass(frozen=True)
class Trainer:
    """Trains `model` with each batch shared among `processes`, which take `rows` examples at once."""

    model: nn.Module
    device: torch.device
    processes: DistributedContext
    rows: int
    loss_scale: float = 1  # keeps the gradients of a half-precision network from rounding to 0

    def mean[Example](
        self,
        loss: Callable[[Sequence[Example]], Tensor],
        examples: Sequence[Example],
        *,
        weight: float = 1,
        over: int | None = None,
    ) -> Tensor:
        """`weight` times the sum of `loss`, divided by `over` or else the number of examples.

        Where gradients are enabled, those of this process's share are left on the model.
        """
        own, total = self.processes.share(examples), torch.zeros((), device=self.device)
        for start in range(0, len(own), self.rows):
            part = weight * (loss(own[start : start + self.rows]).sum() / (over or len(examples)))
            if torch.is_grad_enabled():
                (self.loss_scale * part).backward()
            total += part.detach()
        return self.processes.total(total)

    def fit(
        self,
        losses: Callable[[int], Losses],
        validate: Callable[[int, History], None],
        checkpoint: Path,
        *,
        steps: int,
        validate_every: int,
        learning_rate: float,
        on_step: OnStep,
        longest_warmup: int = 200,
    ) -> History:
        """Run `loop.fit` on `losses(step)`, which must use `mean`. `validate` also runs at the end."""
        validate = torch.no_grad()(validate)

        def gradients(first: int, history: History) -> Iterator[Losses]:
            for step in count(first):
                on_step(step, steps)
                if step % validate_every == 0:
                    validate(step, history)
                terms = losses(step)
                self._sum_gradients()
                history.setdefault("training", {})[step + 1] = float(sum(terms.values()))
                yield terms

        warmup = min(longest_warmup, 1 + steps // 10)
        run = Run(checkpoint, steps, self.device, warmup_steps=warmup, processes=self.processes)
        with torch.enable_grad():
            history = fit(self.model, gradients, run, learning_rate)
        validate(max(history["training"]), history)
        return history

    def _sum_gradients(self) -> None:
        """Sum the gradients over processes in one message, as SDXL's LoRA has a thousand tensors."""
        weights = list(self.model.parameters())
        own = [(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]
        total = self.processes.total(torch.cat(own)).div_(self.loss_scale)
        if not total.isfinite().all():
            raise MSTError(
                "The gradients are not numbers; "
                "lower learning_rate, or run the model in bfloat16 or float32."
            )
        for weight, gradient in zip(weights, total.split([len(g) for g in own]), strict=True):
            weight.grad = gradient.view_as(weight).clone()


def write_record(path: Path, record: Mapping[str, Any], processes: DistributedContext) -> None:
    """Store a run's settings, once every process has checked the earlier ones."""
    processes.wait()
    if processes.is_main:
        write_file(path, json.dumps(record, indent=1).encode() + b"\n")


def require_run_folder(record: Path, files: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace `files`, or the `record` beside them, unless a run of ours made them."""
    try:
        is_ours = {"version", "seed", "learning_rate", "rows"} <= json.loads(
            resolved(record).read_bytes()
        ).keys()
    except (OSError, ValueError, AttributeError):
        is_ours = False
    require_outputs([], inputs, unnamed=[*files, record], is_ours=lambda _: is_ours)


def require_same_run(
    checkpoint: Path, stored: Path, record: Mapping[str, Any], free: Collection[str]
) -> None:
    """Refuse to resume unless `record` is the one `stored` as JSON, but for its `free` entries."""
    if not checkpoint.exists():
        return
    try:
        before = dict(json.loads(stored.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise MSTError(f"{bare_name(stored)} is damaged; train into another folder.") from error
    for name, value in record.items():
        if name not in free and before.get(name) != value:
            raise MSTError(
                f"{bare_name(checkpoint.parent)} holds a run with another {name}; "
                "train into another folder, "
                f"or delete its {checkpoint.name} to start again."
            )
