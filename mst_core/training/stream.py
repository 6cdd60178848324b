"""Endless batches of examples that are made on the spot."""

import os
from collections.abc import Callable, Iterator
from random import Random

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Example = tuple[Tensor, ...]


class _Made(Dataset):
    def __init__(self, make: Callable[[Random], Example]) -> None:
        self.make = make

    def __getitem__(self, seed: int) -> Example:
        torch.default_generator.manual_seed(seed)
        return self.make(Random(seed))


def replayed(
    make: Callable[[Random], Example], *, step: int, batch: int, fresh: int, device: torch.device
) -> Iterator[Example]:
    """Batches drawn from a pool of recent examples, of which `fresh` are replaced each step.

    Making an example costs more than learning from it, so each is used several times. Example n
    is made from seed n, so a run resumed at `step` goes on with ones it has not seen.
    """
    size = 1000 * fresh if device.type == "cuda" else 200
    # Workers inherit loaded soundfonts, which cannot be sent to a fresh process.
    can_fork = torch.multiprocessing.get_start_method() == "fork"
    workers = (os.cpu_count() or 1) - 2 if can_fork else 0
    seeds = range(step * fresh, 2**40)
    loader = DataLoader(_Made(make), fresh, sampler=seeds, num_workers=max(workers, 0))
    pool: list[Tensor] = []
    for count, new in enumerate(loader):
        pool = pool or [x.new_empty((size, *x.shape[1:]), device=device) for x in new]
        slots = torch.arange(count * fresh, (count + 1) * fresh, device=device) % size
        for stored, x in zip(pool, new, strict=True):
            stored[slots] = x.to(device)
        chosen = torch.randint(min(size, (count + 1) * fresh), (batch,), device=device)
        yield tuple(stored[chosen] for stored in pool)
