"""Nodes that save what ComfyUI's own cannot."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import folder_paths
from comfy_api.latest import io

from .. import mst_core
from ..mst_core.leadsheet import Arrangement, LeadSheet
from . import folders
from .audio import AudioWire, clips, whole_clips
from .sockets import CATEGORY, LeadSheetSocket
from .stems import restyle_input, stems_of


class SaveAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_SaveAudio",
            display_name="Save Audio (MST)",
            category=CATEGORY,
            description="Saves 24-bit audio with every channel. ComfyUI's own Save Audio keeps only 16-bit stereo.",
            inputs=[
                io.Audio.Input("audio"),
                _prefix_input("audio/restyled"),
                io.Combo.Input(
                    "format", options=["flac", "wav", "aiff"], tooltip="All are lossless."
                ),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: AudioWire, filename_prefix: str, format: str) -> io.NodeOutput:
        from ..mst_core.audio.loudness import limit

        saved = []
        for clip, path in zip(clips(audio), _paths(filename_prefix, f".{format}"), strict=False):
            mst_core.write_audio(limit(clip, ceiling=1.0), path)
            saved.append(path)
        return io.NodeOutput(ui=_shown(saved) | {"audio": list(map(_entry, saved))})


class SaveStems(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_SaveStems",
            display_name="Save Stems (MST)",
            category=CATEGORY,
            description="Saves each part of the starter's restyle as a WAV file. They add up to the mix.",
            inputs=[restyle_input(), _prefix_input("stems/restyled")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: AudioWire, filename_prefix: str) -> io.NodeOutput:
        from ..mst_core.audio.write import write_stem

        every = list(map(stems_of, whole_clips(audio)))
        files = {
            folder / f"{name}.wav": stem
            for stems, folder in zip(every, _paths(filename_prefix, ""), strict=False)
            for name, stem in stems.items()
        }
        for path, stem in files.items():
            write_stem(stem, path)
        return io.NodeOutput(ui=_shown(list(files)))


class SaveMIDI(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_SaveMIDI",
            display_name="Save MIDI (MST)",
            category=CATEGORY,
            description="Saves the notes that the starter's restyle plays, with a track for each part.",
            inputs=[restyle_input(), _prefix_input("midi/restyled")],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, audio: AudioWire, filename_prefix: str) -> io.NodeOutput:
        played = [clip.arrangement for clip in whole_clips(audio)]
        if not all(played):
            raise mst_core.MSTError(
                "Only the starter's unchanged result has MIDI; connect that, or use Hear Lead Sheet."
            )
        return _save_midi(list(filter(None, played)), filename_prefix)


class SaveLeadSheet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_SaveLeadSheet",
            display_name="Save Lead Sheet (MST)",
            category=CATEGORY,
            description="Saves a lead sheet as a MIDI file, to edit in a DAW and load again.",
            inputs=[
                LeadSheetSocket.Input("lead_sheet", tooltip="From Hear Lead Sheet."),
                _prefix_input("midi/lead_sheet"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, lead_sheet: LeadSheet, filename_prefix: str) -> io.NodeOutput:
        return _save_midi([lead_sheet], filename_prefix)


def _save_midi(pieces: Sequence[Arrangement | LeadSheet], prefix: str) -> io.NodeOutput:
    paths = list(islice(_paths(prefix, ".mid"), len(pieces)))
    for piece, path in zip(pieces, paths, strict=True):
        mst_core.write_midi(piece, path)
    return io.NodeOutput(ui=_shown(paths))


def _prefix_input(default: str) -> io.Input:
    return io.String.Input(
        "filename_prefix",
        default=default,
        tooltip="Inside ComfyUI's output folder. A number is added, so nothing is replaced.",
    )


def _paths(prefix: str, suffix: str) -> Iterator[Path]:
    """Unused paths in the output folder, numbered as ComfyUI's own nodes number theirs."""
    if folders.output_folder(prefix) == folders.output_folder(""):
        raise mst_core.MSTError("filename_prefix holds no name; give one, such as audio/restyled.")
    _, name, first, subfolder, _ = folder_paths.get_save_image_path(
        prefix, folder_paths.get_output_directory()
    )
    paths = (folders.output_folder(subfolder) / f"{name}_{n:05}_{suffix}" for n in count(first))
    return (path for path in paths if not path.exists())


def _entry(path: Path) -> dict[str, str]:
    """A saved file as ComfyUI's /view route takes it."""
    subfolder = path.parent.relative_to(folders.output_folder(""))
    return {"filename": path.name, "subfolder": "/".join(subfolder.parts), "type": "output"}


def _shown(paths: list[Path]) -> dict[str, list]:
    return {"mst_files": list(map(_entry, paths))}
