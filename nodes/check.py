"""The node that tries a backbone before a user spends time on it."""

from comfy import model_management
from comfy_api.latest import io, ui
from comfyui_version import __version__ as host_version

from .. import mst_core
from ..mst_core.types import Backbone
from .load import ready
from .progress import progress_bar
from .sockets import CATEGORY, backbone_input


class CheckBackbone(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_CheckBackbone",
            display_name="Check Backbone (MST)",
            category=CATEGORY,
            description="Tries a music model on the demo clip, and says which stage fails and what to do.",
            inputs=[backbone_input()],
            outputs=[
                io.String.Output(display_name="report"),
                io.Boolean.Output(display_name="passed"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, backbone: Backbone | None = None) -> io.NodeOutput:
        report = mst_core.check_backbone(
            ready(backbone), progress_bar(), (model_management.InterruptProcessingException,)
        )
        text = f"ComfyUI {host_version}\n{report}"
        return io.NodeOutput(text, not report.failed, ui=ui.PreviewText(text))
