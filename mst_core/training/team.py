"""The processes that `accelerate launch` started, or this one alone."""

import atexit
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from ..errors import MSTError
from ..files import cache_folder

if TYPE_CHECKING:
    from torch import Tensor


class Team:
    """One process, which needs no Accelerate."""

    rank, size = 0, 1
    device: str | None = None  # this process's own, where the launcher gave it one

    def share[Item](self, items: Sequence[Item]) -> Sequence[Item]:
        """This process's part of `items`."""
        return items[self.rank :: self.size]

    def gather[Item](self, items: list[Item]) -> list[Item]:
        """Every process's `items`, once all have got here."""
        return items

    def total(self, tensor: "Tensor") -> "Tensor":
        """The sum of every process's `tensor`."""
        return tensor

    def autocast(self) -> AbstractContextManager:
        return nullcontext()


class _Launched(Team):
    def __init__(self) -> None:
        try:
            from accelerate import Accelerator, InitProcessGroupKwargs
        except ImportError:
            raise MSTError(
                "Sharing work between processes needs Accelerate: "
                'run pip install ".[train]" in the project folder.'
            ) from None
        import torch

        on_cpu = (
            not torch.cuda.is_available() or os.getenv("ACCELERATE_USE_CPU", "").lower() == "true"
        )
        # One process may finish its share of a table hours before another.
        group = InitProcessGroupKwargs("gloo" if on_cpu else "nccl", timeout=timedelta(days=7))
        self._accelerator: Any = Accelerator(cpu=on_cpu, kwargs_handlers=[group])
        # A group that is left open can abort the process as it exits, with all its work done.
        atexit.register(self._accelerator.state.destroy_process_group)
        self.rank, self.size = self._accelerator.process_index, self._accelerator.num_processes
        self.device = "cpu" if on_cpu else str(self._accelerator.device)

    def gather[Item](self, items: list[Item]) -> list[Item]:
        from accelerate.utils import gather_object

        return gather_object(items)

    def total(self, tensor: "Tensor") -> "Tensor":
        return self._accelerator.reduce(tensor.to(self.device), "sum").to(tensor.device)

    def autocast(self) -> AbstractContextManager:
        return self._accelerator.autocast()


def join_team() -> Team:
    """Call it before anything imports librosa."""
    if "ACCELERATE_MIXED_PRECISION" not in os.environ and "LOCAL_RANK" not in os.environ:
        return Team()
    if rank := int(os.environ.get("RANK", 0)):  # two that fill numba's cache at once corrupt it
        ours = cache_folder() / "numba"
        cache = os.environ.get("NUMBA_CACHE_DIR") or ours
        os.environ["NUMBA_CACHE_DIR"] = os.path.join(cache, f"process{rank}")
    return _Launched()
