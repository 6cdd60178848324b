"""Nodes for a style that changes over time."""

from dataclasses import replace

import torch
from comfy_api.latest import io, ui

from ..mst_core.errors import MSTError
from ..mst_core.storyboard import Storyboard, parse_times
from ..mst_core.types import Style
from .sockets import CATEGORY, StyleChange, StyleSocket, pictures, text_box, widget


class Morph(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Morph",
            display_name="Morph Styles (MST)",
            category=CATEGORY,
            description="Moves from one style to another over the song, or over the sampler's region.",
            inputs=[
                StyleSocket.Input("style", tooltip="The style at the start of the song."),
                StyleSocket.Input("morph_to", tooltip="The style at the end."),
                widget("curve"),
            ],
            outputs=[StyleSocket.Output(display_name="style")],
        )

    @classmethod
    def execute(cls, style: StyleChange, morph_to: StyleChange, curve: str) -> io.NodeOutput:
        stories = [change.story or Storyboard([change.target]) for change in (style, morph_to)]
        if any(story.times_s for story in stories):
            raise MSTError(
                "A storyboard has its own times, so it cannot be morphed; give it straight to the sampler."
            )
        story = Storyboard([*stories[0].styles, *stories[1].styles], curve=curve)
        return io.NodeOutput(StyleChange(story.overall, style.source, story))


class StoryboardNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Storyboard",
            display_name="Storyboard (MST)",
            category=CATEGORY,
            description="Makes the music follow a batch of pictures, a video's frames, or lines of words.",
            inputs=[
                text_box(
                    "styles", "a line of words for each picture or shot, or one for all; optional"
                ),
                io.String.Input(
                    "times",
                    default="",
                    tooltip="When each shot begins, such as 0, 12.5, 1:30. Empty spreads them evenly.",
                ),
                io.Float.Input(
                    "fps",
                    default=0,
                    min=0,
                    max=240,
                    tooltip="If the pictures are a video's frames: their rate, which then gives the times.",
                ),
                *map(widget, ("curve", "image_weight", "encoder", "source")),
                io.Image.Input(
                    "images", optional=True, tooltip="A batch of pictures, one for each shot."
                ),
                io.Image.Input(
                    "more_images", optional=True, tooltip="Later pictures, of any size."
                ),
            ],
            outputs=[StyleSocket.Output(display_name="style")],
        )

    @classmethod
    def execute(
        cls,
        styles: str,
        times: str,
        fps: float,
        curve: str,
        image_weight: float,
        encoder: str,
        source: str,
        images: torch.Tensor | None = None,
        more_images: torch.Tensor | None = None,
    ) -> io.NodeOutput:
        from ..mst_core.features.shots import read_storyboard, words_for_shots

        frames = [one for batch in (images, more_images) if batch is not None for one in batch]
        words = words_for_shots(styles, len(frames) or None)
        by_rate = [frame / fps for frame in range(len(words))] if fps else None
        story = read_storyboard(
            words,
            lambda rows: pictures([frames[row] for row in rows]) if frames else [],
            parse_times(times, len(words)) or by_rate,
            encoder=encoder,
            image_weight=image_weight,
        )
        # Shots hold until the next one, whether or not they were given times.
        story = replace(story, curve="cut" if curve == "auto" else curve)
        change = StyleChange(story.overall, Style(source), story)
        return io.NodeOutput(change, ui=ui.PreviewText(str(story)))
