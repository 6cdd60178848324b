"""ComfyUI's progress bar and Cancel button, as an `OnStep`."""

from comfy import model_management
from comfy.utils import ProgressBar

from ..mst_core.types import OnStep


def progress_bar(part: int = 0, parts: int = 1) -> OnStep:
    """A callback that moves ComfyUI's progress bar through one of a node's equal `parts`."""
    bar = ProgressBar(1)

    def on_step(done: int, total: int) -> None:
        # The bar raises on Cancel too, but only when it is not being throttled.
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(part * total + done, parts * total)

    return on_step
