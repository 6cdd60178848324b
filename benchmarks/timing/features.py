"""Each feature as a user would ask for it from Python, the command line and a graph."""

from pathlib import Path
from typing import Any, NamedTuple

import mst_core
from mst_core.painting.request import CLIP_TOKENS
from mst_core.types import METHODS

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "mst_core" / "demo" / "mst_demo.ogg"
PICTURE, RECORDING = DEMO.with_suffix(".jpg"), DEMO.with_name("mst_demo_organ.ogg")
ROUTES = ("python", "cli", "node")
# Far apart, so that each warm run has new voices to synthesise.
STYLES = ("marimba", "a string quartet", "hard rock", "deep house", "a jazz trio", "bluegrass")
_MORPH_TO = "church organ"
Graph = dict[str, dict[str, Any]]


class Case(NamedTuple):
    """What one run works on. No two runs of a process share their audio."""

    audio: Path
    other: Path  # as long as `audio`, to score against it
    seconds: float
    style: str


def node(kind: str, **inputs: Any) -> dict[str, Any]:
    return {"class_type": kind, "inputs": inputs}


class Restyle:
    """A restyle with some of `mst restyle`'s options changed."""

    def __init__(self, **options: Any) -> None:
        self._options = options

    def options(self, case: Case) -> dict[str, Any]:
        options = {"style": case.style} | self._options
        if options.pop("region", False):  # the middle third
            options |= {"start": round(case.seconds / 3, 2), "end": round(case.seconds * 2 / 3, 2)}
        return options

    def python(self, case: Case, audio: mst_core.Audio, other: mst_core.Audio | None) -> None:
        options = self.options(case)
        words, image, takes = options.pop("style"), options.pop("image", 0), options.pop("takes", 1)
        if recording := options.pop("style_audio", None):
            words = mst_core.describe_audio(mst_core.read_audio(recording)).style_prompt
        style: Any = mst_core.Style(words, mst_core.read_picture(image) if image else None)
        if second := options.pop("morph_to", None):
            style = mst_core.Storyboard([style, mst_core.Style(second)])
        settings, starter = mst_core.EditSettings(**options), mst_core.load_starter()
        mst_core.restyle_takes(audio, style, settings, takes=takes, backbone=starter)

    def cli(self, case: Case) -> list[object]:
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in self.options(case).items()
        ]
        return ["restyle", case.audio, "-o", "out.flac", "--device=cpu", *flags]

    def graph(self, case: Case) -> Graph:
        def style(words: Any, **picture: Any) -> dict[str, Any]:
            kind = "MST_CrossAdapterCondition"
            return node(kind, style=words, image_weight=0.5, source="", **picture)

        options = {"strength": mst_core.EditSettings.strength, "seed": 0} | self.options(case)
        graph = {
            "load": node("MST_LoadAudio", audio=case.audio.name),
            "starter": node("MST_LoadStarter", weights="shipped"),
            "style": style(options.pop("style")),
        }
        if image := options.pop("image", None):
            graph["image"] = node("LoadImage", image=image.name)
            graph["look"] = node(
                "MST_EncodeImageCLIPViT", image=["image", 0], encoder="vit", prompt=""
            )
            graph["style"] = style("", picture=["look", 0])
        if recording := options.pop("style_audio", None):
            graph["recording"] = node("MST_LoadAudio", audio=recording.name)
            graph["heard"] = node("MST_DescribeAudio", audio=["recording", 0], prompt="")
            graph["style"] = style(["heard", 1])
        if second := options.pop("morph_to", None):
            graph["first"], graph["second"] = graph["style"], style(second)
            graph["style"] = node(
                "MST_Morph", style=["first", 0], morph_to=["second", 0], curve="auto"
            )
        if "start" in options:
            span = {name: options.pop(name) for name in ("start", "end")}
            graph["region"] = node("MST_Region", fade=mst_core.EditSettings.fade, **span)
            options["region"] = ["region", 0]
        links = {"audio": ["load", 0], "style": ["style", 0], "backbone": ["starter", 0]}
        graph["edit"] = node("MST_FlowEditSampler", **links, **options)
        graph["save"] = node("SaveAudio", audio=["edit", 0], filename_prefix="speed")
        return graph


class Describe:
    def python(self, case: Case, audio: mst_core.Audio, other: mst_core.Audio | None) -> None:
        mst_core.describe_audio(audio)

    def cli(self, case: Case) -> list[object]:
        return ["describe", case.audio]

    def graph(self, case: Case) -> Graph:
        return {
            "load": node("MST_LoadAudio", audio=case.audio.name),
            "describe": node("MST_DescribeAudio", audio=["load", 0], prompt=""),
        }


class Score:
    def python(self, case: Case, audio: mst_core.Audio, other: mst_core.Audio) -> None:
        mst_core.compare(audio, other, mst_core.Style(case.style))

    def cli(self, case: Case) -> list[object]:
        return ["score", case.audio, case.other, "--style", case.style]

    def graph(self, case: Case) -> Graph:
        graph = Restyle().graph(case)
        return {
            "load": graph["load"],
            "style": graph["style"],
            "other": node("MST_LoadAudio", audio=case.other.name),
            "score": node(
                "MST_ScoreMetrics", source=["load", 0], result=["other", 0], style=["style", 0]
            ),
        }


class Paint:
    """The visual brief. The picture itself is the work of whichever image model it is given to."""

    def python(self, case: Case, audio: mst_core.Audio, other: mst_core.Audio | None) -> None:
        from mst_core.painting.brief import write_brief

        write_brief(audio)

    def cli(self, case: Case) -> list[object]:
        return ["paint", case.audio]

    def graph(self, case: Case) -> Graph:
        words = dict.fromkeys(("subject", "caption", "llm"), "")
        numbers = {"seed": 0, "sections": 1, "max_tokens": CLIP_TOKENS}
        writer = {"use_server": False, "painter": "none"}
        return {
            "load": node("MST_LoadAudio", audio=case.audio.name),
            "paint": node("MST_VisualBrief", audio=["load", 0], **words, **numbers, **writer),
        }


FEATURES: dict[str, Any] = {
    "words": Restyle(),
    "picture": Restyle(style="", image=PICTURE),
    "recording": Restyle(style="", style_audio=RECORDING),
    "region": Restyle(region=True),
    "morph": Restyle(morph_to=_MORPH_TO),
    "loop": Restyle(loop=True),
    "takes": Restyle(takes=3),
    **{m: Restyle(method=m) for m in METHODS if m != mst_core.EditSettings.method},
    "describe": Describe(),
    "score": Score(),
    "paint": Paint(),
}
