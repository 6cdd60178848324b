"""The node that turns music into a picture's prompt."""

import os
from typing import Any

from comfy import model_management
from comfy_api.latest import io, ui

from ..mst_core.errors import MSTError
from ..mst_core.features.language import KEY_VARIABLE, SERVER_VARIABLE, is_hub_name
from ..mst_core.painting.request import BRIEF_OPTIONS, DIMENSIONS, Writer
from . import folders
from .audio import clips
from .progress import progress_bar
from .sockets import CATEGORY, model_input, widget

_OUTPUTS = {
    "prompt": "For any image model's text encoder.",
    "negative": "What such a picture should not show.",
} | dict.fromkeys(DIMENSIONS, "Only this side of the picture, in a few phrases.")


class VisualBrief(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        from ..mst_core.painting.painter import painter_metadata

        painters = folders.readable_models(painter_metadata)
        return io.Schema(
            node_id="MST_VisualBrief",
            display_name="Paint the Music (MST)",
            category=CATEGORY,
            description="Writes a scene that evokes the music, as a prompt for any image model. Downloads CLAP (615 MB).",
            inputs=[
                *(widget(name, option) for name, option in BRIEF_OPTIONS.items()),
                io.String.Input(
                    "llm",
                    default="",
                    tooltip="An optional language model: a folder in models/mst, or owner/name on Hugging Face.",
                ),
                io.Boolean.Input(
                    "use_server",
                    default=False,
                    tooltip=f"Ask llm on the server that {SERVER_VARIABLE} names, with the key in {KEY_VARIABLE}.",
                ),
                model_input("painter", painters, "A writer from mst train painter, in models/mst."),
                io.Audio.Input(
                    "audio", optional=True, tooltip="The music; of a batch, the first clip."
                ),
            ],
            outputs=[
                *(
                    io.String.Output(display_name=name, is_output_list=True, tooltip=text)
                    for name, text in _OUTPUTS.items()
                ),
                io.String.Output(
                    display_name="times", tooltip="When each section begins, for Storyboard."
                ),
            ],
            is_output_node=True,  # so that it can run alone, and shows its brief when cached
        )

    @classmethod
    def fingerprint_inputs(cls, painter: str | None = folders.NONE, **_: Any) -> object:
        return folders.model_stamps(painter)

    @classmethod
    def execute(
        cls, caption: str, llm: str, use_server: bool, painter: str, **settings: Any
    ) -> io.NodeOutput:
        from ..mst_core.painting.brief import require_settings, write_briefs

        audio = clips(settings.pop("audio"))[0] if "audio" in settings else None
        require_settings(**settings)
        writer = _writer(llm.strip(), use_server, painter)
        briefs = write_briefs(
            audio, caption=caption, writer=writer, on_step=progress_bar(), **settings
        )
        return io.NodeOutput(
            *([getattr(brief, name) for brief in briefs] for name in _OUTPUTS),
            ", ".join(f"{brief.span_s[0] if brief.span_s else 0:g}" for brief in briefs),
            ui=ui.PreviewText("\n\n".join(map(str, briefs))),
        )


def _writer(llm: str, use_server: bool, painter: str) -> Writer:
    """No widget holds an address, so a workflow cannot choose where the key is sent."""
    from ..mst_core.painting.writers import load_writer

    server = os.environ.get(SERVER_VARIABLE, "").strip() if use_server else None
    if use_server and not (server and llm):
        raise MSTError(
            f"use_server needs a model's name in llm, and {SERVER_VARIABLE} set when ComfyUI starts."
        )
    if llm and not use_server:
        if (folder := folders.model_path(llm)).is_dir():
            llm = str(folder)
        elif not is_hub_name(llm):
            raise MSTError(
                f"llm must be a folder in models/mst or an owner/name, but it is {llm!r}."
            )
    return load_writer(
        llm,
        server=server,
        painter=folders.chosen_model(painter),
        device=str(model_management.text_encoder_offload_device()),
    )
