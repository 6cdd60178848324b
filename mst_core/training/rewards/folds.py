"""Parting preferences so that no held-out pair shows a picture that was trained on."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .tables import Preference


class Folds(NamedTuple):
    parts: list[tuple[list[int], list[int]]]  # the indices to train on, and those held out
    unseen: str  # what about a held-out pair is new to the model


def fold(pairs: Sequence[Preference], count: int, seed: int) -> Folds:
    """Hold out texts with their pictures, if few pictures are shared between texts; else pictures.

    Where the pairs tie most pictures together, a pair that spans two folds is used by neither.
    """
    pictures = dict.fromkeys(p for pair in pairs for p in (pair.preferred, pair.other))
    texts = dict.fromkeys(pair.text.casefold() for pair in pairs)
    nodes = {node: index for index, node in enumerate([*pictures, *texts])}
    first, second, text = np.array(
        [(nodes[pair.preferred], nodes[pair.other], nodes[pair.text.casefold()]) for pair in pairs]
    ).T

    def linked(*others: np.ndarray) -> np.ndarray:
        ends = np.tile(first, len(others)), np.concatenate(others)
        graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(nodes),) * 2).tocsr()
        return connected_components(graph, directed=False)[1]

    unseen, groups = "pictures", np.arange(len(nodes))
    for name, joined in (("texts and pictures", linked(second, text)), (unseen, linked(second))):
        if np.bincount(joined[first]).max() <= len(pairs) / 2:
            unseen, groups = name, joined
            break
    sizes = Counter(groups[np.concatenate([first, second])].tolist())
    shuffled = np.random.default_rng(seed).permutation(list(sizes)).tolist()
    places, loads = np.zeros(len(nodes), int), np.zeros(count)
    for group in sorted(shuffled, key=sizes.__getitem__, reverse=True):
        places[group] = loads.argmin()
        loads[places[group]] += sizes[group]
    sides = places[groups[np.stack([first, second])]]
    parts = [
        (np.flatnonzero((sides != k).all(0)).tolist(), np.flatnonzero((sides == k).all(0)).tolist())
        for k in range(count)
    ]
    return Folds([part for part in parts if all(part)], unseen)
