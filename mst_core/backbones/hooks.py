"""Hooks on a network that other threads may be running at the same time."""

import threading
from collections.abc import Callable
from typing import Any

from torch import nn
from torch.utils.hooks import RemovableHandle

Hook = Callable[..., Any]


def hook_input(layer: nn.Module, hook: Hook) -> RemovableHandle:
    """A forward pre-hook that acts only on this thread's calls of `layer`."""
    return layer.register_forward_pre_hook(_for_this_thread(hook))


def hook_output(layer: nn.Module, hook: Hook) -> RemovableHandle:
    """A forward hook that acts only on this thread's calls of `layer`."""
    return layer.register_forward_hook(_for_this_thread(hook))


def _for_this_thread(hook: Hook) -> Hook:
    owner = threading.current_thread()
    return lambda *arguments: hook(*arguments) if threading.current_thread() is owner else None
