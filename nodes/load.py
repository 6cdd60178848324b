"""Nodes that load a recording or a model."""

from pathlib import Path
from typing import Any

import torch
from comfy import model_management
from comfy.cli_args import args
from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.errors import bare_name
from ..mst_core.midi.container import MIDI_SUFFIXES
from ..mst_core.types import Backbone
from . import folders
from .audio import Clip, to_audio
from .errors import short_message
from .host.families import VARIANTS
from .sockets import CATEGORY, BackboneSocket, text_box

_SHIPPED, _DOWNLOAD = "shipped", "download"


def ready(backbone: Backbone | None) -> Backbone:
    """The backbone that a socket stands for, on the device that it works on."""
    backbone = backbone or mst_core.load_starter(device=model_management.get_torch_device())
    backbone.activate()
    return backbone


def songs_in(folder: str = "") -> list[str]:
    """The names of the files that can be a source, in the input folder or a `folder` within it."""
    return folders.input_files((*folders.SOUND_SUFFIXES, *MIDI_SUFFIXES), folder)


def read_clip(name: str) -> Clip:
    return Clip(*mst_core.read_song(folders.input_file(name)))


class LoadAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_LoadAudio",
            display_name="Load Audio (MST)",
            category=CATEGORY,
            description="Reads audio, a video's sound track or a MIDI file, including files that Load Audio refuses.",
            inputs=[
                io.Combo.Input(
                    "audio", options=folders.offered(songs_in()), upload=io.UploadType.audio
                )
            ],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def validate_inputs(cls, audio: str | None) -> bool | str:
        try:
            # A linked name arrives as None here, and is checked when the node runs.
            is_there = audio is None or folders.input_file(audio).is_file()
            return is_there or f"{bare_name(audio or '')} does not exist; choose another."
        except mst_core.MSTError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, audio: str | None) -> object:
        if audio is None:
            return float("nan")  # unequal to itself, so the file is read each time
        status = folders.input_file(audio).stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    @classmethod
    def execute(cls, audio: str) -> io.NodeOutput:
        return io.NodeOutput(to_audio([read_clip(audio)]))


class LoadAudioFolder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_LoadAudioFolder",
            display_name="Load Audio Folder (MST)",
            category=CATEGORY,
            description="Runs the graph once for each song in a folder, each at its own length and rate.",
            inputs=[
                io.String.Input("folder", default="", tooltip="A folder in ComfyUI's input folder.")
            ],
            outputs=[
                io.Audio.Output(display_name="audio", is_output_list=True),
                io.String.Output(
                    display_name="name", is_output_list=True, tooltip="To name each saved file."
                ),
            ],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str | None) -> object:
        if folder is None:
            return float("nan")
        return [(name, LoadAudio.fingerprint_inputs(name)) for name in songs_in(folder)]

    @classmethod
    def execute(cls, folder: str) -> io.NodeOutput:
        songs, names, mistakes = [], [], []
        for name in songs_in(folder):
            model_management.throw_exception_if_processing_interrupted()
            try:
                songs.append(to_audio([read_clip(name)]))
                names.append(Path(name).stem)
            except mst_core.MSTError as error:
                mistakes.append(f"Left out: {short_message(error)}")
        if not songs:
            raise mst_core.MSTError(
                " ".join([f"input/{folder} holds no audio to read; put songs there.", *mistakes])
            )
        text = "\n".join([f"{len(songs)} read: {', '.join(names)}", *mistakes])
        return io.NodeOutput(songs, names, ui=ui.PreviewText(text))


class LoadStarter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_LoadStarter",
            display_name="Load Starter (MST)",
            category=CATEGORY,
            description="Loads the music model that comes with the plugin, or one that you trained (in models/mst).",
            inputs=[
                io.Combo.Input(
                    "weights", options=[_SHIPPED, *folders.model_folders("director.safetensors")]
                )
            ],
            outputs=[BackboneSocket.Output(display_name="backbone")],
        )

    @classmethod
    def execute(cls, weights: str) -> io.NodeOutput:
        folder = None if weights == _SHIPPED else folders.model_path(weights)
        return io.NodeOutput(mst_core.load_starter(folder, model_management.get_torch_device()))


class LoadMakeAnAudio3(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        found = folders.checkpoint_folders()
        return io.Schema(
            node_id="MST_LoadMakeAnAudio3",
            display_name="Load Make-An-Audio 3 (MST)",
            category=CATEGORY,
            description="Loads the large music model of the Harmonic Canvas paper, from its authors or from models/mst.",
            inputs=[io.Combo.Input("weights", options=[*found, _DOWNLOAD])],
            outputs=[BackboneSocket.Output(display_name="backbone")],
        )

    @classmethod
    def execute(cls, weights: str) -> io.NodeOutput:
        from ..mst_core.backbones.maa3.backbone import read_maa3
        from ..mst_core.weights import quick_dtype
        from .host.maa3 import ManagedMakeAnAudio3

        folder = None if weights == _DOWNLOAD else folders.model_path(weights)
        device, offload = (
            model_management.get_torch_device(),
            model_management.unet_offload_device(),
        )
        precision = torch.float32 if args.force_fp32 or args.fp32_unet else quick_dtype(device)
        # Not the cached model, which would stay on the GPU once the host had forgotten it.
        model = read_maa3(folder, precision).to(offload)
        return io.NodeOutput(ManagedMakeAnAudio3(model, device, offload))


class HostModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_HostBackbone",
            display_name="Backbone from Model (MST)",
            category=CATEGORY,
            description="Edits with ACE-Step, Stable Audio or another music model from ComfyUI's own loaders.",
            inputs=[
                io.Model.Input("model", tooltip="With any LoRA or shift already applied."),
                io.Clip.Input(
                    "clip", optional=True, tooltip="Needed unless the sampler gets conditioning."
                ),
                io.Vae.Input("vae"),
                io.Combo.Input(
                    "variant",
                    options=list(VARIANTS),
                    tooltip="Which edition the model is; a turbo one needs fewer steps. Auto goes by the file's name.",
                ),
                text_box(
                    "lyrics", "the words that the song sings, which ACE-Step needs; empty for none"
                ),
                io.String.Input(
                    "language",
                    default="en",
                    tooltip="The language of the lyrics, for ACE-Step 1.5: en, zh, es and so on.",
                ),
            ],
            outputs=[BackboneSocket.Output(display_name="backbone")],
        )

    @classmethod
    def execute(cls, model: Any, vae: Any, clip: Any = None, **options: str) -> io.NodeOutput:
        from .host.backbone import HostBackbone

        return io.NodeOutput(HostBackbone(model, clip, vae, **options))
