"""Style gained and tune kept on real recordings: python benchmarks/quality.py [EXPERIMENT...]

The recordings come from the Debian packages named in held_out.json, on whose clips and wordings
nothing was tuned. With --validation they are validation.json's, for tuning. Each is asked for every
style, in one of that style's three wordings. A hit is a result that CLAP files under the style
asked for, among eight styles and two kinds of non-music, averaged over the three sets of wordings.
"""

import argparse
import copy
import json
import random
from pathlib import Path

import numpy as np
import torch

from mst_core import Audio, Backbone, EditSettings, compare, load_starter, read_audio, restyle
from mst_core.features.clap import embed_audio, embed_texts

SET, HELD_OUT = (
    json.loads(Path(__file__).with_name(f"{name}.json").read_text("utf-8"))
    for name in ("validation", "held_out")
)
EXPERIMENTS: dict[str, list[dict]] = {
    "default": [{}],
    "strength": [{"strength": value} for value in (0, 0.25, 0.5, 0.75, 1)],
    "melody": [{"melody": value} for value in (0, 0.3, 0.6, 1)],
    "controls": [{"control": "no velocity"}, {"control": "shuffled prompts"}],
}


def without_velocity(backbone: Backbone) -> Backbone:
    still = copy.copy(backbone)
    still.run = lambda _, conditions, loop: loop(dict.fromkeys(conditions, lambda x, _: 0 * x))
    return still


def measure(
    chosen: dict, clips: list[Audio], control: str = "", **settings: float
) -> dict[str, float]:
    labels = chosen["styles"] | chosen["not_music"]
    listener = torch.stack([embed_texts(wordings) for wordings in labels.values()])
    starter = copy.copy(load_starter())
    starter.reads_wishes = not control  # so that words can act only through the flow
    backbone = without_velocity(starter) if control == "no velocity" else starter
    rows, styles, rng = [], list(chosen["styles"].values()), random.Random(0)
    for number, clip in enumerate(clips):
        before = listener @ embed_audio(clip)
        asked = rng.sample(styles, len(styles)) if control == "shuffled prompts" else styles
        for style, wordings in enumerate(asked):
            edit = EditSettings(seed=len(rows), **settings)
            result = restyle(clip, wordings[number % len(wordings)], edit, backbone=backbone).audio
            after, scores = listener @ embed_audio(result), compare(clip, result).scores
            rows.append(
                {
                    "hit": float((after.argmax(dim=0) == style).float().mean()),
                    "style_gained": float((after - before)[style].mean()),
                }
                | {name: score.value for name, score in scores.items() if score.value is not None}
            )
    return {
        name: round(float(np.mean([row[name] for row in rows if name in row])), 3)
        for name in dict.fromkeys(name for row in rows for name in row)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", default=["default"], help=", ".join(EXPERIMENTS))
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages are"
    )
    parser.add_argument("--every", type=int, default=1, help="use every Nth recording")
    parser.add_argument("--validation", action="store_true", help="use the set for tuning")
    arguments = parser.parse_args()
    chosen, clips = SET if arguments.validation else HELD_OUT, []
    for name, start_s in list(chosen["clips"].items())[:: arguments.every]:
        song = read_audio(arguments.share / name)
        span = slice(start_s * song.sample_rate, (start_s + 10) * song.sample_rate)
        clips.append(Audio(song.waveform[:, span].clone(), song.sample_rate))
    for experiment in arguments.experiments:
        for settings in EXPERIMENTS[experiment]:
            print(json.dumps(settings | measure(chosen, clips, **settings)), flush=True)


if __name__ == "__main__":
    main()
