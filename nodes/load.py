"""Nodes that load a recording or a model."""

from comfy import model_management
from comfy_api.latest import io

from .. import mst_core
from . import folders
from .sockets import CATEGORY, BackboneSocket, to_audio

_SHIPPED = "shipped"


class LoadAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_LoadAudio",
            display_name="Load Audio (MST)",
            category=CATEGORY,
            description="Reads audio or a video's sound track, including files that Load Audio refuses.",
            inputs=[
                io.Combo.Input("audio", options=folders.audio_files(), upload=io.UploadType.audio)
            ],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def validate_inputs(cls, audio: str | None) -> bool | str:
        try:
            # A linked name arrives as None here, and is checked when the node runs.
            return (
                audio is None or folders.input_file(audio).is_file() or f"{audio} does not exist."
            )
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
        return io.NodeOutput(to_audio([mst_core.read_audio(folders.input_file(audio))]))


class LoadStarter(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_LoadStarter",
            display_name="Load Starter (MST)",
            category=CATEGORY,
            description="The shipped starter, or one that you trained and put in a folder under models/mst.",
            inputs=[io.Combo.Input("weights", options=[_SHIPPED, *folders.starter_folders()])],
            outputs=[BackboneSocket.Output(display_name="backbone")],
        )

    @classmethod
    def execute(cls, weights: str) -> io.NodeOutput:
        folder = None if weights == _SHIPPED else folders.starter_folder(weights)
        return io.NodeOutput(mst_core.load_starter(folder, model_management.get_torch_device()))
