"""Sharing whole pieces of work among cores, which keeps them busier than sharing each operation."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

_MOST_WORKERS = 8  # each holds a piece in memory


def side_by_side[Result](work: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """`map`, on as many threads as torch may use. The results keep their order.

    `work` must not call this itself, and must choose its own gradient mode.
    """
    threads = torch.get_num_threads()
    count = min(threads, len(arguments[0]), _MOST_WORKERS)
    return list((_workers(count, threads).map if count > 1 else map)(work, *arguments))


@cache
def _workers(count: int, threads: int) -> ThreadPoolExecutor:
    """Each has only its share of torch's `threads`, or they would wait on each other."""

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call would undo the next one
        torch.set_num_threads(threads // count)
        # The setting is this thread's own, but threads that start later would take it too.
        with ThreadPoolExecutor(1) as other:
            other.submit(torch.set_num_threads, threads).result()

    return ThreadPoolExecutor(count, initializer=take_share)


if hasattr(os, "register_at_fork"):  # a forked process has none of the threads
    os.register_at_fork(after_in_child=_workers.cache_clear)
