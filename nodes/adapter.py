"""Nodes that load and train a cross-adapter."""

from typing import Any

from comfy_api.latest import io, ui
from PIL import Image

from .. import mst_core
from ..mst_core.data.dataset import INDEX
from ..mst_core.settings import options_of
from ..mst_core.training.adapter.settings import TrainSettings
from ..mst_core.types import Backbone
from . import folders
from .host.vision import chosen_clip, clip_inputs
from .load import ready
from .progress import progress_bar
from .sockets import CATEGORY, BackboneSocket, backbone_input, to_image, widget

# A seed that changed after each run could never resume.
_WIDGETS: dict[str, Any] = {
    "seed": {"control_after_generate": False},
    "learning_rate": {"step": 1e-6},
}


class LoadAdapter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        from ..mst_core.backbones.adapter.storage import read_layout

        return io.Schema(
            node_id="MST_LoadAdapter",
            display_name="Load Adapter (MST)",
            category=CATEGORY,
            description="Loads an adapter from models/mst: a small trained network that turns pictures into styles.",
            inputs=[
                io.Combo.Input(
                    "adapter",
                    options=[*folders.readable_models(read_layout), folders.NONE],
                    tooltip="With none, pictures are read as words, which needs no training.",
                ),
                backbone_input(),
            ],
            outputs=[BackboneSocket.Output(display_name="backbone")],
        )

    @classmethod
    def fingerprint_inputs(cls, adapter: str | None, **_: Any) -> object:
        return folders.model_stamps(adapter)

    @classmethod
    def execute(cls, adapter: str, backbone: Backbone | None = None) -> io.NodeOutput:
        path = folders.chosen_model(adapter)
        return io.NodeOutput(mst_core.with_adapter(backbone or ready(None), path))


class TrainAdapter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_TrainAdapter",
            display_name="Train Adapter (MST)",
            category=CATEGORY,
            description="Trains an adapter on your own pictures and songs. Run it again to resume.",
            inputs=[
                io.Combo.Input(
                    "dataset",
                    options=_datasets(),
                    tooltip="A folder from mst dataset build, in ComfyUI's input folder.",
                ),
                io.String.Input(
                    "output",
                    default="adapters/mine",
                    tooltip="A folder in ComfyUI's output folder, for the adapter and its checkpoint.",
                ),
                *(
                    widget(n, own, **_WIDGETS.get(n, {}))
                    for n, own in options_of(TrainSettings).items()
                ),
                backbone_input(),
                *clip_inputs(),
            ],
            outputs=[
                BackboneSocket.Output(display_name="backbone", tooltip="With the new adapter."),
                io.Image.Output(display_name="loss"),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, dataset: str | None, **_: Any) -> object:
        if dataset is None:
            return float("nan")
        return (folders.dataset_folder(dataset) / INDEX).stat().st_mtime_ns

    @classmethod
    def execute(
        cls,
        dataset: str,
        output: str,
        backbone: Backbone | None = None,
        clip_vision: Any = None,
        clip: str = "",
        **chosen: Any,
    ) -> io.NodeOutput:
        from ..mst_core.training.adapter.objectives import OBJECTIVES, objective_for
        from ..mst_core.training.adapter.trainer import ADAPTER, PLOT, plan_training, train_adapter
        from .host.objective import HostObjective

        settings = TrainSettings(**chosen)
        if clip_vision is not None and settings.encoder == "vit":
            raise mst_core.MSTError("clip_vision would go unused; set encoder to clip or clip+vit.")
        if not output.strip():
            raise mst_core.MSTError("output is empty; name a folder for the adapter.")
        source, folder = folders.dataset_folder(dataset), folders.output_folder(output.strip())
        plan_training(source, folder)
        backbone = ready(backbone)
        objective = objective_for(backbone, {**OBJECTIVES, "host": HostObjective})
        trained = train_adapter(
            objective,
            source,
            folder,
            settings,
            clip=chosen_clip(clip_vision, clip),
            on_step=progress_bar(),
        )
        return io.NodeOutput(
            mst_core.with_adapter(backbone, folder / ADAPTER),
            to_image([Image.open(folder / PLOT).convert("RGB")]),
            ui=ui.PreviewText(f"{trained}\nCopy it to models/mst for Load Adapter."),
        )


def _datasets() -> list[str]:
    root = folders.dataset_folder("")
    found = (index.parent for depth in ("*", "*/*") for index in root.glob(f"{depth}/{INDEX}"))
    return folders.offered(sorted(folder.relative_to(root).as_posix() for folder in found))
