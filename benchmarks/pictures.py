"""Whether a picture's style is heard: python benchmarks/pictures.py SET FOLDER [ROW...]

SET is `photographs` (pictures.json), `artworks` (artworks.json, whose FOLDER holds each of its
sources by name) or `unlabelled`, for every JPEG file in FOLDER. Each picture goes with one recording
of validation.json.

A hit is as in quality.py, and `shuffled` is the same results scored against every picture's label.
`gained` is the share of results whose style gained is positive, against the picture's reading.
`as_read` is the share whose tune is on the instrument that the reading's words alone ask for.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from picture_files import open_listed
from PIL import Image

from mst_core import (
    Audio,
    EditSettings,
    Style,
    load_starter,
    read_audio,
    read_picture,
    restyle,
    with_adapter,
)
from mst_core.backbones.starter.latent import TRAIT_SIZES, by_trait
from mst_core.backbones.starter.palette import TRAITS
from mst_core.features.clap import embed_audio
from mst_core.metrics.clap_scores import clap_texts
from mst_core.types import PICTURE_ENCODERS

HERE = Path(__file__).parent
RECORDINGS = json.loads((HERE / "validation.json").read_text())
LABELS = RECORDINGS["styles"] | RECORDINGS["not_music"]
LISTS = {"photographs": "pictures.json", "artworks": "artworks.json"}
ROWS = (*PICTURE_ENCODERS, "no-adapter", "words")  # the last is the label's words, with no picture


class Case(NamedTuple):
    name: str
    label: str | None
    picture: Image.Image


def read_cases(kind: str, folder: Path, split: str = "test") -> list[Case]:
    if kind in LISTS:
        listed = json.loads((HERE / LISTS[kind]).read_text())[split]
    else:
        listed = {None: sorted(path.name for path in folder.glob("*.jpg"))}
    return [
        Case(name, label, open_listed(folder, name)) for label in listed for name in listed[label]
    ]


def read_clips(share: Path) -> list[Audio]:
    clips = []
    for name, start_s in RECORDINGS["clips"].items():
        song = read_audio(share / name)
        span = slice(start_s * song.sample_rate, (start_s + 10) * song.sample_rate)
        clips.append(Audio(song.waveform[:, span].clone(), song.sample_rate))
    return clips


def lead_for(words: str) -> str:
    starter = load_starter()
    odds = starter.director(torch.zeros(1, sum(TRAIT_SIZES)), starter.tokens(words))
    return TRAITS["lead"][by_trait(odds)["lead"].argmax()]


def restyled(row: str, number: int, case: Case, clip: Audio, source: torch.Tensor) -> dict:
    if row == "words":
        style = Style(LABELS[case.label][number % 3])
    else:
        style = Style(picture=read_picture(case.picture, row.replace("no-adapter", ROWS[0])))
    backbone = with_adapter(load_starter(), None) if row == "no-adapter" else load_starter()
    result = restyle(clip, style, EditSettings(seed=number), backbone=backbone)
    heard, band = embed_audio(result.audio), {}
    for track in result.arrangement.tracks:
        band.setdefault(track.part, track.instrument)
    wordings = torch.stack([clap_texts(tuple(own)) for own in LABELS.values()])
    return {
        "name": case.name,
        "label": case.label,
        "reading": str(style),
        "band": band,
        "as_read": band.get("melody") == lead_for(str(style)),
        "gained": float(clap_texts((str(style),))[0] @ (heard - source)),
        "filed": [list(LABELS)[index] for index in (wordings @ heard).argmax(dim=0)],
    }


def summary(results: Sequence[dict]) -> dict:
    def mean(values: Sequence[float]) -> float:
        return round(sum(values) / len(values), 3)

    def hits(pairs: Sequence[tuple[dict, dict]]) -> float:
        return mean([filed == other["label"] for one, other in pairs for filed in one["filed"]])

    found = {
        "pictures": len(results),
        "bands": len({json.dumps(one["band"]) for one in results}),
        "as_read": mean([one["as_read"] for one in results]),
        "gained": mean([one["gained"] > 0 for one in results]),
        "mean_gained": mean([one["gained"] for one in results]),
    }
    if labels := [*filter(None, dict.fromkeys(one["label"] for one in results))]:
        found["hit"] = hits([(one, one) for one in results])
        found["shuffled"] = hits([(one, other) for one in results for other in results])
        found["by_style"] = {
            label: hits([(one, one) for one in results if one["label"] == label])
            for label in labels
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=(*LISTS, "unlabelled"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", default=ROWS[:1], help=", ".join(ROWS))
    parser.add_argument("--split", choices=("test", "tuning"), default="test")
    parser.add_argument("--each", action="store_true", help="print every picture's result too")
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    arguments = parser.parse_args()
    cases = read_cases(arguments.set, arguments.folder, arguments.split)
    results: dict[str, list[dict]] = {row: [] for row in arguments.rows}
    clips = read_clips(arguments.share)
    for first, clip in enumerate(clips):  # a recording is heard once for all its restyles
        source = embed_audio(clip)
        for row, found in results.items():
            numbers = range(first, len(cases), len(clips))
            found += [restyled(row, number, cases[number], clip, source) for number in numbers]
    for row, found in results.items():
        for line in [*found * arguments.each, summary(found)]:
            print(json.dumps({"row": row} | line))


if __name__ == "__main__":
    main()
