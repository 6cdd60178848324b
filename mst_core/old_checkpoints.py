"""Checkpoints in the format from before torch 1.6, in which VGGish and CNN14 are published.

New torches open those only by running their code. Here, nothing that a file names is imported or
called: its pickle gives inert records, and the tensors are then cut from the bytes that follow it.
"""

import pickle
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "ShortStorage": torch.int16,
}
# What NumPy's arrays and numbers are pickled with. They are training state, and are left out.
_LEFT_OUT = {
    "_codecs.encode",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
}


class CodeInPickle(pickle.UnpicklingError):
    """A pickle asked for a Python object that is not allowed. The argument names it."""


class _View(NamedTuple):
    """A tensor's place in a storage."""

    key: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="latin1")  # which takes any of Python 2's strings
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        """A pickle can alter what it is given, so each stand-in is made afresh."""
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *given: _View(*given[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch" | "torch.cuda", _ if name in _DTYPES:
                return _DTYPES[name]
        if f"{module}.{name}" not in _LEFT_OUT:
            raise CodeInPickle(f"{module}.{name}")
        return type("LeftOut", (), dict.fromkeys(("__init__", "__setstate__"), lambda *_: None))

    def persistent_load(self, saved: Any) -> str:
        kind, dtype, key, _, _, part = saved
        if kind != "storage" or part is not None or dtype not in _DTYPES.values():
            raise pickle.UnpicklingError("A storage is of an unknown kind.")
        self._dtypes[key] = dtype
        return key


def read_old_checkpoint(file: IO[bytes]) -> Any:
    """The file's tensors and plain data, with None for NumPy's. A damaged one may raise anything."""
    dtypes: dict[str, torch.dtype] = {}
    end = file.seek(0, 2)
    file.seek(0)
    magic, _, system, content, keys = (_Reader(file, dtypes).load() for _ in range(5))
    if magic != _MAGIC or not system["little_endian"]:
        raise pickle.UnpicklingError("This is not a checkpoint from a little-endian machine.")
    storages = {}
    for key in keys:
        size = int.from_bytes(file.read(8), "little") * dtypes[key].itemsize
        if size > end - file.tell():
            raise EOFError
        data = torch.empty(size, dtype=torch.uint8)
        file.readinto(data.numpy())  # type: ignore[attr-defined]
        storages[key] = data.view(dtypes[key])
    return _filled(content, storages)


def _filled(value: Any, storages: dict[str, Tensor]) -> Any:
    match value:
        case _View(key, offset, size, stride):  # torch refuses one that leaves its storage
            return storages[key].as_strided(size, stride, offset)
        case dict():
            return {name: _filled(item, storages) for name, item in dict.items(value)}
        case list() | tuple():
            return type(value)(_filled(item, storages) for item in value)
        case bool() | int() | float() | str() | bytes():
            return value
    return None
