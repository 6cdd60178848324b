"""Weights that stay in their file, and are in this process's memory only while their layer runs."""

import ctypes
import mmap
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..hooks import hook_output

_LEAST_BYTES = 2**18
# Each mapped storage, with the count of writes that torch had for it when it was loaded.
_mapped: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()


def note_mapped(tensors: Iterable[Tensor]) -> None:
    """`tensors` must be views of a mapped file. Any other memory would be wiped by `let_go`."""
    if sys.platform == "linux":
        _mapped.update(
            {x.untyped_storage(): x._version for x in tensors if x.nbytes >= _LEAST_BYTES}
        )


def let_go(weight: Tensor) -> None:
    """Leave a mapped weight to the system's file cache, from where its next use reads it."""
    if _is_mapped(weight):
        storage = weight.untyped_storage()
        start = storage.data_ptr() + -storage.data_ptr() % mmap.PAGESIZE
        length = (storage.data_ptr() + storage.nbytes() - start) // mmap.PAGESIZE * mmap.PAGESIZE
        _madvise()(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED)


@contextmanager
def passing(network: nn.Module) -> Iterator[None]:
    """Inside it, each layer lets its mapped weights go once it has run."""

    def after(layer: nn.Module, *_: object) -> None:
        for weight in layer.parameters(recurse=False):
            let_go(weight)

    with ExitStack() as hooks:
        for layer in network.modules():
            if any(map(_is_mapped, layer.parameters(recurse=False))):
                hooks.enter_context(hook_output(layer, after))
        yield


def _is_mapped(weight: Tensor) -> bool:
    """A weight that was written to has changes that its file lacks."""
    storage = weight.untyped_storage()
    return storage in _mapped and _mapped[storage] == weight._version


@cache
def _madvise() -> Any:
    return ctypes.CDLL(None).madvise
