"""The nodes that show how well an edit went, and how well pictures suit a song."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.corrections import Corrections
from ..mst_core.metrics.weighted import LABELS
from ..mst_core.types import Audio, OnStep, Style
from . import folders
from .audio import AudioWire, clips
from .load import LoadAudioFolder
from .progress import progress_bar
from .sockets import CATEGORY, StyleChange, all_pictures, model_input, scored_style_input, to_image

if TYPE_CHECKING:
    from ..mst_core.metrics.takes import Take

_WEIGHTS_SUFFIXES = (".pth", ".pt", ".bin", ".safetensors")
_DOWNLOAD = "download"


class ScoreMetrics(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_ScoreMetrics",
            display_name="Score Restyle (MST)",
            category=CATEGORY,
            description="Measures how much of the tune was kept and how much style was gained, and draws the notes of both.",
            inputs=[
                io.Audio.Input("source", tooltip="The original."),
                io.Audio.Input("result", tooltip="The restyled audio."),
                scored_style_input(),
                io.Audio.Input(
                    "reference",
                    optional=True,
                    tooltip="Real music in the style, to measure how far the results are from it (FAD, FD and KAD).",
                ),
                io.String.Input(
                    "reference_folder",
                    default="",
                    optional=True,
                    tooltip="More reference music: a folder inside ComfyUI's input folder.",
                ),
                _weights_input("vggish", "The score FAD needs vggish-10086976.pth, in models/mst."),
                _weights_input("cnn14", "For FD and KAD: Cnn14_16k_mAP=0.438.pth, in models/mst."),
                _clip_input(
                    "An image model, to score how well the result suits the style's picture (IMSM)."
                ),
            ],
            outputs=[
                io.Image.Output(display_name="chromagrams"),
                io.String.Output(display_name="report"),
                io.String.Output(display_name="json", tooltip="With every score's model and size."),
            ],
            is_output_node=True,
        )

    @classmethod
    def fingerprint_inputs(cls, reference_folder: str | None = "", **_: object) -> object:
        if reference_folder is not None and not reference_folder.strip():
            return ""
        return LoadAudioFolder.fingerprint_inputs(reference_folder and reference_folder.strip())

    @classmethod
    def execute(
        cls,
        source: AudioWire,
        result: AudioWire,
        style: StyleChange | None = None,
        reference: AudioWire | None = None,
        reference_folder: str = "",
        vggish: str = folders.NONE,
        cnn14: str = folders.NONE,
        clip: str = folders.NONE,
    ) -> io.NodeOutput:
        from ..mst_core.metrics.sets import MetricModels, Pair, score_set

        paired = pairings(source, result)
        real = [*(clips(reference) if reference else ()), *_recordings(reference_folder.strip())]
        models = MetricModels(
            folders.chosen_model(vggish), folders.chosen_model(cnn14), _clip(clip)
        )
        summary = []
        if len(paired) > 1 or real or models != MetricModels():
            pairs = [
                Pair(pairing.source, take, aim(style, fact))
                for pairing in paired
                for take, fact in zip(pairing.results, pairing.facts, strict=True)
            ]
            summary.append(score_set(pairs, real, models=models, on_step=progress_bar(0, 2)))
        first, parts = len(summary) * len(paired), (len(summary) + 1) * len(paired)
        comparisons = [
            take.comparison
            for index, pairing in enumerate(paired, start=first)
            for take in scored(pairing, style, progress_bar(index, parts), pairing.region_s)
        ]
        regions_s = [pairing.region_s for pairing in paired for _ in pairing.results]
        found = list(zip(regions_s, comparisons, strict=True))
        texts = (f"{scores_heading(region_s)}\n{one}".lstrip() for region_s, one in found)
        scope = "Scores of the whole clips:\n" * any(regions_s)
        report = "\n\n".join([*texts, *(f"{scope}{one}" for one in summary)])
        image = to_image([mst_core.draw_chromagrams(comparison) for comparison in comparisons])
        facts = {
            "pairs": [one.as_dict() | {"region_s": region_s} for region_s, one in found],
            "set": summary[0].as_dict() if summary else None,
        }
        return io.NodeOutput(image, report, json.dumps(facts), ui=ui.PreviewText(report))


class ScorePictures(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        words = {
            name: f"{meaning.capitalize()}. Left empty, it is proposed from the music."
            for name, meaning in LABELS.items()
        } | {"caption": "The music in English words, with the audio or in its place."}
        return io.Schema(
            node_id="MST_ScorePictures",
            display_name="Score Pictures (MST)",
            category=CATEGORY,
            description="Shows how well pictures suit a song's emotion, usage, genre and feature, and how evenly.",
            inputs=[
                io.Image.Input("images", tooltip="The pictures to score."),
                *(io.String.Input(name, default="", tooltip=text) for name, text in words.items()),
                io.Audio.Input(
                    "audio",
                    optional=True,
                    tooltip="The music; of a batch, the first clip. Downloads CLAP (615 MB) once.",
                ),
                _clip_input(
                    "A CLIP's folder in models/mst. Otherwise SigLIP judges; it downloads 813 MB once."
                ),
            ],
            outputs=[
                io.String.Output(display_name="report"),
                io.String.Output(display_name="json", tooltip="With each picture's scores."),
            ],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls, images: torch.Tensor | None, clip: str = folders.NONE, **given: Any
    ) -> io.NodeOutput:
        from ..mst_core.evaluate.picture_scores import score_pictures

        batch = all_pictures(images)
        audio = clips(given.pop("audio"))[0] if "audio" in given else None
        found = score_pictures(batch, audio, clip=_clip(clip), on_step=progress_bar(), **given)
        return io.NodeOutput(str(found), json.dumps(found.as_dict()), ui=ui.PreviewText(str(found)))


def _clip_input(tooltip: str) -> io.Input:
    options = [*folders.model_folders("config.json"), _DOWNLOAD]
    return model_input("clip", options, tooltip, optional=True)


def _clip(choice: str) -> str | Path | None:
    from ..mst_core.features.vision import CLIP_MODEL

    return CLIP_MODEL if choice == _DOWNLOAD else folders.chosen_model(choice)


def aim(style: StyleChange | None, fact: dict[str, Any]) -> Style:
    """The style that is connected, or else the one that the sampler ranked this take by."""
    if style:
        return style.target
    return known.style if (known := fact.get("comparison")) else Style()


def _weights_input(name: str, tooltip: str) -> io.Input:
    """A choice among the files under models/mst that have `name` in their path."""
    found = folders.model_files(*_WEIGHTS_SUFFIXES)
    return model_input(name, [f for f in found if name in f.lower()], tooltip, optional=True)


def _recordings(folder: str) -> list[Path]:
    names = folders.input_files(folders.SOUND_SUFFIXES, folder) if folder else []
    if folder and not names:
        raise mst_core.MSTError(
            f"input/{folder} holds no audio to use as the reference; put songs there."
        )
    return list(map(folders.input_file, names))


class Pairing(NamedTuple):
    source: Audio
    results: list[Audio]
    facts: list[dict[str, Any]]  # what the sampler said of each result, if anything

    @property
    def region_s(self) -> tuple[float, float] | None:
        """The stretch that the sampler restyled."""
        return self._timed_fact("region_s")

    @property
    def corrections(self) -> Corrections | None:
        """What the sampler was told of the source."""
        return self._timed_fact("corrections")

    def _timed_fact(self, name: str) -> Any:
        """None if a node has cut the source or the results, as the sampler's times are then wrong."""
        sampled_s = self.facts[0].get("duration_s", 0)
        is_uncut = all(abs(a.duration_s - sampled_s) < 0.01 for a in (self.source, *self.results))
        return self.facts[0][name] if is_uncut and name in self.facts[0] else None


def scores_heading(region_s: tuple[float, float] | None) -> str:
    """The line that goes above the scores of a region. Those of a whole piece have none."""
    return "Scores of the region, {:.2f} to {:.2f} s:".format(*region_s) if region_s else ""


def pairings(source: AudioWire, result: AudioWire) -> list[Pairing]:
    """Each clip of the source's batch with its takes, which follow one another in the result's."""
    sources, results = clips(source), clips(result)
    count, spare = divmod(len(results), len(sources))
    if spare:
        raise mst_core.MSTError(
            f"{len(sources)} sources cannot be paired with {len(results)} results; give each as many."
        )
    facts = result.get("mst_takes") or []
    if len(facts) != len(results):  # a node in between may have changed the batch
        facts = [{} for _ in results]
    return [
        Pairing(clip, results[index * count :][:count], facts[index * count :][:count])
        for index, clip in enumerate(sources)
    ]


def scored(
    pairing: Pairing,
    style: StyleChange | None,
    on_step: OnStep,
    region_s: tuple[float, float] | None = None,
) -> list["Take"]:
    """Score a batch in order, reusing the sampler's scores if they are of this audio and style."""
    from ..mst_core.metrics.pair import compare_all
    from ..mst_core.metrics.takes import Take

    source, results, facts = pairing
    target = aim(style, facts[0])
    comparisons = {
        row: known
        for row, fact in enumerate(facts)
        if (known := fact.get("comparison"))
        and not region_s
        and known.is_of(source, results[row])
        and (style is None or known.style.prompts == target.prompts)
    }
    if missing := [row for row in range(len(results)) if row not in comparisons]:
        fresh = compare_all(
            source,
            [results[row] for row in missing],
            target,
            on_step=on_step,
            corrections=pairing.corrections,
            region_s=region_s,
        )
        comparisons.update(zip(missing, fresh, strict=True))
    return [
        Take(results[row], comparisons[row], fact.get("seed"), fact.get("words", ""))
        for row, fact in enumerate(facts)
    ]
