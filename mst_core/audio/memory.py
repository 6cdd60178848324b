"""Keeping a long song's memory down."""

import ctypes
import sys

_LONG_S = 600  # for a shorter song, memory is better kept for its next stage


def trim_heap(duration_s: float) -> None:
    """Between the stages of a long song, hand freed memory back to the system.

    The GNU C library keeps what small arrays used, and makes none of the large ones from it.
    """
    if duration_s > _LONG_S and sys.platform == "linux":
        library = ctypes.CDLL(None)
        if hasattr(library, "malloc_trim"):
            library.malloc_trim(0)
