"""Distances between two sets of embeddings, each (rows, values). The reference comes first."""

import math

import numpy as np
import torch
from torch import Tensor

from ..errors import MSTError

_BLOCK_ROWS = 1024  # of a kernel matrix at once
_BANDWIDTH_ROWS = 5000  # past this, the median distance is of evenly spaced rows


def frechet_distance(reference: Tensor | np.ndarray, generated: Tensor | np.ndarray) -> float:
    """|m1 - m2|^2 + tr S1 + tr S2 - 2 tr (S1 S2)^1/2 (Dowson and Landau, 1982), with no outer root.

    With S = A'A, the last trace is the sum of the singular values of A1 A2'. Unlike a matrix
    square root, that stays exact when there are fewer rows than values.
    """
    sets = _checked(reference, generated)
    gap = sets[0].mean(dim=0) - sets[1].mean(dim=0)
    first, second = map(_covariance_factor, sets)
    spread = first.square().sum() + second.square().sum()
    return max(0.0, float(gap @ gap + spread - 2 * torch.linalg.svdvals(first @ second.T).sum()))


def kernel_distance(reference: Tensor | np.ndarray, generated: Tensor | np.ndarray) -> float:
    """KAD (Chung et al., 2025): 100 times the unbiased MMD^2. It can be negative.

    The Gaussian kernel's width is the median distance within the reference, so that every system
    is measured on one scale.
    """
    first, second = _checked(reference, generated)
    width = float(np.median(torch.pdist(first[:: math.ceil(len(first) / _BANDWIDTH_ROWS)]).numpy()))
    if width == 0:
        raise MSTError("Most of the reference sounds exactly alike; add clips that differ.")

    def kernel_sum(rows: Tensor, columns: Tensor) -> float:
        blocks = (torch.cdist(block, columns) / width for block in rows.split(_BLOCK_ROWS))
        return sum(float(torch.exp(-0.5 * block.square()).sum()) for block in blocks)

    within = sum((kernel_sum(x, x) - len(x)) / (len(x) * (len(x) - 1)) for x in (first, second))
    return 100 * (within - 2 * kernel_sum(first, second) / (len(first) * len(second)))


def _covariance_factor(rows: Tensor) -> Tensor:
    factor = (rows - rows.mean(dim=0)) / math.sqrt(len(rows) - 1)
    return torch.linalg.qr(factor, mode="r").R if len(rows) > rows.shape[1] else factor


def _checked(*given: Tensor | np.ndarray) -> list[Tensor]:
    sets = [torch.as_tensor(rows, dtype=torch.float64).detach().cpu() for rows in given]
    shapes = [tuple(rows.shape) for rows in sets]
    if any(len(shape) != 2 for shape in shapes) or shapes[0][1] != shapes[1][1]:
        raise ValueError(f"Embeddings must be (rows, values) of one width, got {shapes}.")
    if not all(rows.isfinite().all() for rows in sets):
        raise MSTError("The embeddings hold values that are not numbers (NaN or infinity).")
    if min(map(len, sets)) < 2:
        raise MSTError(
            f"Each side needs 2 or more embeddings, but the reference has {len(sets[0])} "
            f"and the other side {len(sets[1])}."
        )
    return sets
