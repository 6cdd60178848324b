"""The node that shows how well an edit went."""

from comfy import model_management
from comfy_api.latest import io, ui

from .. import mst_core
from .sockets import CATEGORY, StyleChange, StyleSocket, clips, to_image


class ScoreMetrics(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_ScoreMetrics",
            display_name="Score Restyle (MST)",
            category=CATEGORY,
            description="Shows melody kept and style gained, draws both chromagrams, and spots a near copy.",
            inputs=[
                io.Audio.Input("source", tooltip="The original."),
                io.Audio.Input("result", tooltip="The restyled audio."),
                StyleSocket.Input(
                    "style",
                    optional=True,
                    tooltip="Needed for style gained, which downloads CLAP (615 MB) once.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="chromagrams"),
                io.String.Output(display_name="report"),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(cls, source: dict, result: dict, style: StyleChange | None = None) -> io.NodeOutput:
        sources, results = clips(source), clips(result)
        if len(sources) not in (1, len(results)):
            raise mst_core.MSTError(
                f"{len(sources)} sources cannot be paired with {len(results)} results; give one source, or one each."
            )
        comparisons = []
        for index, clip in enumerate(results):
            model_management.throw_exception_if_processing_interrupted()
            comparisons.append(
                mst_core.compare(sources[index % len(sources)], clip, style.target if style else "")
            )
        report = "\n\n".join(map(str, comparisons))
        image = to_image([mst_core.draw_chromagrams(comparison) for comparison in comparisons])
        return io.NodeOutput(image, report, ui=ui.PreviewText(report))
