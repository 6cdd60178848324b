"""The host's CLIP_VISION as a picture encoder."""

import os
from typing import TYPE_CHECKING, Any

import torch
from comfy_api.latest import io
from PIL import Image

from ...mst_core.errors import MSTError
from .. import folders
from ..sockets import to_image

if TYPE_CHECKING:
    from ...mst_core.features.vision import ClipChoice, Encoder


def clip_inputs() -> list[io.Input]:
    """The two ways to choose another CLIP than SigLIP."""
    return [
        io.ClipVision.Input(
            "clip_vision",
            optional=True,
            tooltip="For an adapter that sees through this CLIP, in place of the one that we download.",
        ),
        io.String.Input(
            "clip",
            default="",
            optional=True,
            tooltip="Another CLIP than SigLIP: an OpenCLIP model's name, or its folder in models/mst.",
        ),
    ]


def chosen_clip(clip_vision: Any, clip: str) -> "ClipChoice":
    """The CLIP that the values of `clip_inputs` choose."""
    if not (name := clip.strip()):
        return None if clip_vision is None else _host_clip(clip_vision)
    if clip_vision is not None:
        raise MSTError(
            "Both clip and clip_vision choose a CLIP; empty one, or disconnect the other."
        )
    folder = folders.model_path(name)
    # A folder beside ComfyUI's own code is no name on the hub, and is outside models/mst.
    return folder if folder.is_dir() or os.path.exists(name) else name


def _host_clip(clip_vision: Any) -> "Encoder":
    from ...mst_core.features.vision import Encoder

    projection = getattr(clip_vision.model, "visual_projection", None)
    if not isinstance(projection, torch.nn.Module):
        raise MSTError("This CLIP_VISION gives no pooled embedding; load a CLIP, such as ViT-H.")

    def embed(picture: Image.Image) -> torch.Tensor:
        with torch.inference_mode():
            return clip_vision.encode_image(to_image([picture])).image_embeds[0].float().cpu()

    # The host keeps no file name, and its precision varies, so its sizes name it.
    sizes = f"{projection.out_features} wide, {clip_vision.image_size} pixels"
    return Encoder(f"a CLIP_VISION ({sizes})", embed)
