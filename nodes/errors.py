"""Our errors as ComfyUI shows them: "type: message", cut off after three short lines."""

import os
from typing import Any

from comfy_api.latest import io

from ..mst_core.errors import MSTError
from . import folders


class PopUpError(Exception):
    """ComfyUI prints an error's module before its name, and ours is the plugin's whole path."""

    __module__ = "builtins"  # the one module that it leaves out
    __qualname__ = "MSTError"


def with_short_errors(node: type[io.ComfyNode]) -> type[io.ComfyNode]:
    """Wrap `node` so that ComfyUI's pop-up shows only the message of a user's mistake."""

    def execute(cls: type[io.ComfyNode], **inputs: Any) -> io.NodeOutput:
        try:
            return node.execute.__func__(cls, **inputs)
        except MSTError as error:
            raise PopUpError(short_message(error)) from error

    return type(node.__name__, (node,), {"execute": classmethod(execute)})


def short_message(error: Exception) -> str:
    """The message, with any path in one of ComfyUI's folders named as a workflow names it."""
    message = str(error)
    for root in sorted(map(str, folders.roots()), key=len, reverse=True):
        message = message.replace(root + os.sep, "")
    return message
