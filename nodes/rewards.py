"""The node that ranks pictures against a text."""

from pathlib import Path
from typing import Any

import torch
from comfy_api.latest import io, ui

from ..mst_core.painting.rewards.axes import AXES, ENCODERS
from . import folders
from .progress import progress_bar
from .sockets import CATEGORY, all_pictures, model_input


class RankPictures(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        from ..mst_core.painting.rewards.storage import find_rewards

        paths = {name: folders.model_path(name) for name in folders.model_files(".safetensors")}
        axes: dict[Path, str] = {}
        for folder in {path.parent for path in paths.values()}:
            axes |= find_rewards(folder)
        files = {name: axes[path] for name, path in paths.items() if path in axes}

        def reward_input(axis: str) -> io.Input:
            own = (name for name in files if files[name] == axis)
            return model_input(axis, own, f"A model from mst train reward, for {axis}.")

        return io.Schema(
            node_id="MST_RankPictures",
            display_name="Rank Pictures (MST)",
            category=CATEGORY,
            description="Puts a batch of pictures in order of how well they suit a text.",
            inputs=[
                io.Image.Input("images", tooltip="The batch to choose from."),
                io.String.Input(
                    "text", multiline=True, tooltip="What they should show, such as their prompt."
                ),
                *map(reward_input, AXES),
                io.Combo.Input(
                    "encoder",
                    options=list(ENCODERS),
                    default="clip",
                    tooltip="The image model that ranks when no reward model is chosen: clip (813 MB), or the weaker vit.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="best"),
                io.Image.Output(display_name="ranked", tooltip="The whole batch, best first."),
                io.String.Output(display_name="report"),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, **inputs: Any) -> object:
        return folders.model_stamps(*(inputs.get(axis, folders.NONE) for axis in AXES))

    @classmethod
    def execute(
        cls, images: torch.Tensor, text: str, encoder: str = "clip", **chosen: str
    ) -> io.NodeOutput:
        from ..mst_core.painting.rewards.ranking import rank_pictures

        batch = all_pictures(images)
        rewards = [folders.model_path(name) for name in chosen.values() if name != folders.NONE]
        ranking = rank_pictures(batch, text, rewards, encoder=encoder, on_step=progress_bar())
        ranked = images[ranking.order]
        return io.NodeOutput(ranked[:1], ranked, str(ranking), ui=ui.PreviewText(str(ranking)))
