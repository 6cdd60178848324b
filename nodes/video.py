"""Nodes that take the sound out of ComfyUI's VIDEO and put another in, and decode no frame."""

import uuid
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import folder_paths
from comfy_api.latest import InputImpl, io

from .. import mst_core
from ..mst_core.errors import bare_name
from .audio import AudioWire, clips, to_audio
from .sockets import CATEGORY

_files: WeakKeyDictionary[Any, Path] = WeakKeyDictionary()  # a VIDEO -> its file


class VideoSound(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_VideoSound",
            display_name="Video's Sound (MST)",
            category=CATEGORY,
            description="Takes the sound track out of a video, in sync with its picture.",
            inputs=[io.Video.Input("video")],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def execute(cls, video: Any) -> io.NodeOutput:
        return io.NodeOutput(to_audio([mst_core.read_audio(_file(video))]))


class ReplaceVideoSound(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_ReplaceVideoSound",
            display_name="Replace Video's Sound (MST)",
            category=CATEGORY,
            description="Copies a video's picture untouched, with this audio as its sound.",
            inputs=[
                io.Video.Input("video", tooltip="Its picture is kept."),
                io.Audio.Input("audio", tooltip="The new sound; of several takes, the best."),
            ],
            outputs=[io.Video.Output(display_name="video")],
        )

    @classmethod
    def execute(cls, video: Any, audio: AudioWire) -> io.NodeOutput:
        from ..mst_core.audio.video import require_video, write_video

        sound, source, path = clips(audio)[0], _file(video), _new_file()
        try:
            require_video(sound, path, source)
        except (
            mst_core.MSTError
        ) as error:  # its advice is another container, and Save Video has one
            raise mst_core.MSTError(
                f"The picture of {bare_name(source)} cannot be copied into an MP4; export it as H.264."
            ) from error
        write_video(sound, path, source)
        return io.NodeOutput(InputImpl.VideoFromFile(str(path)))


def _file(video: Any) -> Path:
    """The file that a VIDEO was loaded from, or else one that ComfyUI writes of it."""
    if video not in _files:
        source = isinstance(video, InputImpl.VideoFromFile) and video.get_stream_source()
        # A trimmed video still names its whole file.
        if isinstance(source, str) and (
            video.get_duration() == InputImpl.VideoFromFile(source).get_duration()
        ):
            return Path(source)
        video.save_to(str(path := _new_file()))
        _files[video] = path
    return _files[video]


def _new_file() -> Path:
    folder = Path(folder_paths.get_temp_directory(), "mst-video", uuid.uuid4().hex)
    folder.mkdir(parents=True)
    return folder / "video.mp4"
