"""The node to listen with, which passes on the take that the user chose."""

from comfy_api.latest import io

from . import views
from .audio import AudioWire, to_audio, whole_clips
from .progress import progress_bar
from .score import Pairing, pairings, scored
from .sockets import CATEGORY, StyleChange, scored_style_input

views.add_routes()


class Player(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Player",
            display_name="A/B Player (MST)",
            category=CATEGORY,
            description="Plays source and result in sync, with scores, takes and a region to drag.",
            inputs=[
                io.Audio.Input("source", tooltip="The original."),
                io.Audio.Input("result", tooltip="The restyled audio, or a batch of takes."),
                io.Int.Input(
                    "take",
                    default=1,
                    min=1,
                    max=4096,
                    tooltip="The take to pass on; 1 is the best.",
                ),
                scored_style_input(),
                io.String.Input(
                    "chosen_from",
                    default="",
                    optional=True,
                    tooltip="The player fills this in, so that a take is not carried over to other results.",
                ),
            ],
            outputs=[io.Audio.Output(display_name="take")],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        source: AudioWire,
        result: AudioWire,
        take: int,
        style: StyleChange | None = None,
        chosen_from: str = "",
    ) -> io.NodeOutput:
        paired = pairings(source, result)
        count = len(paired[0].results)
        names, takes, rows = [], [], []
        for index, pairing in enumerate(paired):
            name, best_first = _view(pairing, style)
            is_stale = bool(chosen_from) and name not in chosen_from.split()
            names.append(name)
            takes.append(1 if is_stale else min(take, count))
            rows.append(index * count + best_first[takes[-1] - 1])
        every, facts = whole_clips(result), [fact for one in paired for fact in one.facts]
        chosen = to_audio([every[row] for row in rows])
        chosen["mst_takes"] = [facts[row] for row in rows]
        shown = {"mst_views": names, "mst_passed": takes, "mst_asked": [take]}
        return io.NodeOutput(chosen, ui=shown)


def _view(pairing: Pairing, style: StyleChange | None) -> tuple[str, list[int]]:
    """The id of a view of these takes, and their places in the batch, best first."""
    from ..mst_core.report.view import view_files

    labels = [
        (fact.get("seed"), fact.get("words"), str(fact.get("comparison"))) for fact in pairing.facts
    ]
    facts = labels, style and style.target.prompts, pairing.region_s, pairing.corrections
    name = views.view_id([pairing.source, *pairing.results], *facts)
    if not views.read_view(name):
        takes = scored(pairing, style, progress_bar(0, 2))
        files = view_files(
            pairing.source,
            takes,
            region_s=pairing.region_s,
            corrections=pairing.corrections,
            on_step=progress_bar(1, 2),
        )
        views.write_view(name, files)
    view = views.read_view(name)
    assert view is not None
    return name, [track["row"] for track in view["tracks"][1:]]
