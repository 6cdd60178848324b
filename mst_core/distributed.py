"""The processes that `accelerate launch` started, or this one alone."""

import atexit
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from .errors import require_extra

if TYPE_CHECKING:
    from torch import Tensor


class DistributedContext:
    """Shares work among the processes of an `accelerate.Accelerator`.

    With none, it is one process. An Accelerator sets global state, so ComfyUI never gets one.
    """

    def __init__(self, accelerator: Any = None, device: str | None = None) -> None:
        self._accelerator = accelerator
        self.rank: int = accelerator.process_index if accelerator else 0
        self.size: int = accelerator.num_processes if accelerator else 1
        self.is_main = self.rank == 0  # the one that writes files and messages
        self.device = device  # this process's own, where the launcher gave it one

    def share[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's part of `items`."""
        return items[self.rank :: self.size]

    def gather[Item](self, items: list[Item]) -> list[Item]:
        """Every process's `items`, once all have got here."""
        if not self._accelerator:
            return items
        from accelerate.utils import gather_object

        return gather_object(items)

    def wait(self) -> None:
        """Return once every process has got here."""
        self.gather([])

    def total(self, tensor: "Tensor") -> "Tensor":
        """The sum of every process's `tensor`."""
        if not self._accelerator:
            return tensor
        return self._accelerator.reduce(tensor.to(self.device), "sum").to(tensor.device)

    def autocast(self) -> AbstractContextManager:
        return self._accelerator.autocast() if self._accelerator else nullcontext()


SINGLE_PROCESS = DistributedContext()


def init_distributed() -> DistributedContext:
    """Join the other processes, if a launcher started this one."""
    if "ACCELERATE_MIXED_PRECISION" not in os.environ and "LOCAL_RANK" not in os.environ:
        return SINGLE_PROCESS
    require_extra("Sharing work between processes needs", "train", "accelerate")
    import torch
    from accelerate import Accelerator, InitProcessGroupKwargs

    on_cpu = not torch.cuda.is_available() or os.getenv("ACCELERATE_USE_CPU", "").lower() == "true"
    # One process may finish its share of a table hours before another.
    group = InitProcessGroupKwargs("gloo" if on_cpu else "nccl", timeout=timedelta(days=7))
    accelerator = Accelerator(cpu=on_cpu, kwargs_handlers=[group])
    # A group that is left open can abort the process as it exits, with all its work done.
    atexit.register(accelerator.state.destroy_process_group)
    return DistributedContext(accelerator, "cpu" if on_cpu else str(accelerator.device))
