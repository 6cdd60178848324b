"""Sharing work among cores where NumPy and SciPy would use only one."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


def side_by_side[Result](work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """`map`, on as many threads as torch may use. The results keep their order."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(work, *arguments))
