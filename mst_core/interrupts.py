"""Making sure that Ctrl+C stops the program, and never in the middle of a step that must be whole.

Python raises KeyboardInterrupt wherever it happens to be. In a callback from a C library, or in a
finaliser, the exception is printed and dropped, and the program carries on.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_pressed = threading.Event()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl+C back until the block ends. The block should be quick."""
    held: list[bool] = []
    try:
        with _handled_by(lambda: held.append(True)):
            yield
    finally:
        if held:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def remembering_interrupts() -> Iterator[None]:
    """Record Ctrl+C for `stop_if_interrupted`. Any error that follows one is raised as one."""

    def interrupt() -> None:
        _pressed.set()
        raise KeyboardInterrupt

    try:
        with _handled_by(interrupt):
            yield
    except Exception:  # an interrupted import, for one, may surface as an ImportError
        stop_if_interrupted()
        raise
    finally:
        _pressed.clear()


def stop_if_interrupted() -> None:
    """Raise a KeyboardInterrupt again that a library has dropped. Long loops call this."""
    if _pressed.is_set():
        raise KeyboardInterrupt


@contextmanager
def _handled_by(handler: Callable[[], None]) -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    # Only the main thread is ever interrupted, and a signal that is ignored must stay so.
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *_: handler())
        yield
    finally:
        signal.signal(signal.SIGINT, before)
