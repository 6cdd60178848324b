"""The optimisation loop: warm-up and cosine decay, checkpoints, and resuming."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ..files import atomic

Losses = dict[str, Tensor]
_CHECKPOINT_EVERY_S = 60.0


@dataclass(frozen=True)
class Run:
    """One model's training. With `minutes`, the schedule shrinks to end within that time."""

    checkpoint: Path
    steps: int
    device: torch.device
    minutes: float = math.inf


def train(
    model: nn.Module, losses: Callable[[int], Iterator[Losses]], run: Run, learning_rate: float
) -> None:
    """Fit `model`, going on from `run.checkpoint` if it exists.

    `losses(step)` yields the named loss terms of one batch after another, from that step on.
    """
    model.to(run.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    step, spent_s = 0, 0.0
    if run.checkpoint.exists():
        state = torch.load(run.checkpoint, map_location=run.device, weights_only=True)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        step, spent_s = state["step"], state["spent_s"]

    def progress() -> float:
        return max(step / run.steps, spent_s / 60 / run.minutes)

    torch.manual_seed(step)
    batches = losses(step)
    saved_s, started = spent_s, None
    recent: dict[str, float] = {}
    with tqdm(desc=run.checkpoint.stem, total=run.steps, initial=step, unit="step") as bar:
        while progress() < 1:
            rate = (
                learning_rate * min(1, (step + 1) / 200) * math.cos(progress() * math.pi / 2) ** 2
            )
            optimizer.param_groups[0]["lr"] = rate
            terms = next(batches)
            optimizer.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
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
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                with atomic(run.checkpoint) as scratch:
                    torch.save({**state, "step": step, "spent_s": spent_s}, scratch)
    model.eval()


def accelerated(model: Callable, device: torch.device) -> Callable:
    """`model` compiled and in bfloat16 on CUDA; as it is elsewhere."""
    if device.type != "cuda":
        return model
    return torch.autocast("cuda", torch.bfloat16)(torch.compile(model, dynamic=False))
