"""The optimisation loop: warm-up and cosine decay, checkpoints, and resuming."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..distributed import SINGLE_PROCESS, DistributedContext
from ..errors import MSTError, bare_name
from ..files import atomic, sweep
from ..interrupts import stop_if_interrupted

Losses = dict[str, Tensor]
History = dict[str, dict[int, float]]  # for each named figure, its value after so many steps
_CHECKPOINT_EVERY_S = 60.0
_VERSION = 1


@dataclass(frozen=True)
class Run:
    """One model's training. With `minutes`, the schedule shrinks to end within that time.

    With no `checkpoint`, it is a short run that shows no progress and cannot be resumed.
    """

    checkpoint: Path | None
    steps: int
    device: torch.device
    minutes: float = math.inf
    warmup_steps: int = 200
    processes: DistributedContext = SINGLE_PROCESS


def train(
    model: nn.Module, losses: Callable[[int], Iterator[Losses]], run: Run, learning_rate: float
) -> None:
    """Fit `model`, where `losses(step)` yields the loss terms of each batch from that step on."""

    def gradients(step: int, _: History) -> Iterator[Losses]:
        torch.manual_seed(step)
        for terms in losses(step):
            torch.stack(list(terms.values())).sum().backward()
            yield terms

    fit(model, gradients, run, learning_rate)


def fit(
    model: nn.Module,
    gradients: Callable[[int, History], Iterator[Losses]],
    run: Run,
    learning_rate: float,
    *,
    schedule: Callable[[int], float] | None = None,
    max_norm: float = 1.0,
) -> History:
    """Fit `model`, going on from `run.checkpoint` if it exists.

    `gradients(step, history)` leaves one batch's gradients on the model at each yield, from that
    step on. What it writes in `history` is kept in the checkpoint. If it raises, no step is lost.
    `schedule(step)` is the share of `learning_rate` to use, in place of the warm-up and cosine.
    """
    model.to(run.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    state = _resumed(run, model, optimizer)
    step, spent_s, history = state.get("step", 0), state.get("spent_s", 0), state.get("history", {})
    checkpoint = run.checkpoint if run.processes.is_main else None
    if checkpoint:
        sweep(checkpoint.parent, of=checkpoint)

    def progress() -> float:
        return max(step / run.steps, spent_s / 60 / run.minutes)

    def save() -> None:
        if checkpoint and step:
            state: dict[str, Any] = {
                "model": model.state_dict(),
                "optimizer": optimizer.state_dict(),
            }
            state |= {"step": step, "spent_s": spent_s, "history": history, "version": _VERSION}
            with atomic(checkpoint) as scratch, scratch.open("wb") as file:
                torch.save(state, file)

    batches = gradients(step, history)
    saved_s, started = spent_s, None
    recent: dict[str, float] = {}
    name = checkpoint.stem if checkpoint else None
    with tqdm(desc=name, total=run.steps, initial=step, unit="step", disable=not name) as bar:
        while progress() < 1:
            warmth = min(1, (step + 1) / run.warmup_steps)
            rate = learning_rate * warmth * math.cos(progress() * math.pi / 2) ** 2
            optimizer.param_groups[0]["lr"] = learning_rate * schedule(step) if schedule else rate
            optimizer.zero_grad()
            try:
                stop_if_interrupted()
                terms = next(batches)
            except BaseException:
                save()
                raise
            nn.utils.clip_grad_norm_(model.parameters(), max_norm)
            optimizer.step()
            started = started or time.monotonic() - spent_s  # compiling is not training time
            step, spent_s = step + 1, time.monotonic() - started
            if step % 20 == 0:
                recent = {
                    k: 0.8 * recent.get(k, v.item()) + 0.2 * v.item() for k, v in terms.items()
                }
                bar.set_postfix(recent, refresh=False)
            bar.update()
            if spent_s - saved_s > _CHECKPOINT_EVERY_S or progress() >= 1:
                saved_s = spent_s
                save()
    model.eval()
    return history


def _resumed(run: Run, model: nn.Module, optimizer: torch.optim.Optimizer) -> Mapping[str, Any]:
    state: dict[str, Any] = {}
    if run.checkpoint is None:
        return state
    if run.checkpoint.exists():
        try:
            state = torch.load(run.checkpoint, map_location=run.device, weights_only=True)
            model.load_state_dict(state.pop("model"))
            optimizer.load_state_dict(state.pop("optimizer"))
        except Exception as error:  # a damaged pickle can raise anything
            raise MSTError(
                f"{bare_name(run.checkpoint)} is damaged; delete it to start again."
            ) from error
    if len(set(run.processes.gather([state.get("step", 0)]))) > 1:
        raise MSTError(
            f"Not every machine sees {bare_name(run.checkpoint)}; put it in a shared folder."
        )
    return state


def accelerated(model: Callable, device: torch.device) -> Callable:
    """`model` in bfloat16 on CUDA, and compiled if there is Triton, which Windows lacks."""
    if device.type != "cuda":
        return model
    compiled = torch.compile(model, dynamic=False) if find_spec("triton") else model
    return torch.autocast("cuda", torch.bfloat16)(compiled)
