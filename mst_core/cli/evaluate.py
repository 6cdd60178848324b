"""`mst evaluate`."""

import argparse
import json
import os
import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..distributed import init_distributed
from ..errors import MSTError
from ..evaluate.settings import EXPERIMENTS, EvaluateSettings
from ..types import EditSettings
from .common import add_options, option, progress

_MODEL = ("backbone", "weights", "adapter", "encoder", "device")
_EDIT = (
    "seed", "strength", "melody", "preset", "guidance", "steps", "sigma_max", "sigma_min", "cfg",
    "noise_draws", "melody_rate", "melody_steps",
)  # fmt: skip
_OWN = (
    "pairs", "targets", "search_pairs", "tuned", "source_text", "quick", "other_adapters", "vggish",
    "cnn14", "clip", "llm", "llm_server", "image_model", "loras", "sampler_steps", "size",
)  # fmt: skip


def add_parser(choices: Any) -> None:
    text = "run the papers' experiments on a dataset's test split"
    listed = "".join(f"\n  {name:<14}{what}" for name, what in EXPERIMENTS.items())
    parser = choices.add_parser(
        "evaluate",
        help=text,
        description=text,
        epilog=f"experiments:{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=evaluate)
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="a folder from mst dataset build")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        required=True,
        help="a folder; name it again to resume",
    )
    add(
        "--experiments",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="from those below (default: all)",
    )
    add("--pairs", type=int, metavar="N", help="the most test pairs (default: all)")
    add("--targets", type=int, metavar="N", help="target genres for each clip (default: 1)")
    add(
        "--search-pairs",
        type=int,
        metavar="N",
        help="the most pairs to tune baselines on (default: 16)",
    )
    add(
        "--tuned",
        type=Path,
        metavar="JSON",
        help="an earlier results.json, in place of that search",
    )
    add("--source-text", action="store_true", help="start each edit from its clip's own text")
    add("--quick", action="store_true", help="leave out the scores of sets, such as FAD")
    add("--dry-run", action="store_true", help="only check, and say how many restyles would run")
    add("--json", action="store_true", help="print JSON alone")
    model = parser.add_argument_group("the model")
    add_options(model, *_MODEL)
    model.add_argument(
        "--other-adapter",
        dest="other_adapters",
        type=Path,
        action="append",
        metavar="PATH",
        help="an adapter on other encoders, for their experiment; may be repeated",
    )
    add_options(parser.add_argument_group("the edit under test"), *_EDIT)
    add = parser.add_argument_group("the metrics' models").add_argument
    add("--vggish", type=Path, metavar="PATH", help="VGGish's weights, for FAD")
    add(
        "--cnn14", type=Path, metavar="PATH", help="the 16 kHz PANNs CNN14's weights, for FD and KL"
    )
    add("--clip", type=_model, metavar="NAME", help="a CLIP, for IMSM, captions and pictures")
    add = parser.add_argument_group("painting").add_argument
    add("--llm", metavar="NAME", help="a language model to write the briefs")
    add("--llm-server", metavar="URL", help="ask llm on this OpenAI-compatible server")
    add("--image-model", type=_model, metavar="PATH", help="an SDXL-class model to paint them")
    add(
        "--lora",
        dest="loras",
        type=Path,
        action="append",
        metavar="PATH",
        help="from mst train image-lora, or a folder of such; may be repeated",
    )
    add("--sampler-steps", type=int, metavar="N", help="steps for a picture (default: 30)")
    add("--size", type=int, metavar="N", help="pixels a side (default: the model's own)")


def _model(name: str) -> str | Path:
    """A path, or else a name on the hub. The results give a path without its folders."""
    return Path(name).absolute() if os.path.exists(name) else name


def evaluate(arguments: Namespace) -> None:
    settings = _settings(arguments)

    processes = init_distributed()

    from ..evaluate import run
    from ..evaluate.output import FAILURES

    given = arguments.dataset, arguments.output, settings
    if arguments.dry_run:
        expected = run.forecast(*given, processes=processes)
        if processes.is_main:
            print(json.dumps({"forecast": expected}) if arguments.json else expected)
        return
    with progress("evaluate") as on_step:
        done = run.evaluate(
            *given,
            processes=processes,
            on_forecast=lambda text: tqdm.write(text, file=sys.stderr),
            on_step=None if processes.rank else on_step,
        )
    if processes.is_main:
        print(json.dumps(done.results) if arguments.json else done)
        if failures := done.results["failures"]:
            first = "{item}: {reason}".format(**failures[0])
            raise MSTError(
                f"{len(failures)} item(s) failed and are left out; see {done.folder / FAILURES}. "
                f"The first is {first}"
            )


def _settings(arguments: Namespace) -> EvaluateSettings:
    if arguments.llm and not arguments.llm_server:
        arguments.llm = _model(arguments.llm)
    return EvaluateSettings(
        experiments=re.findall(r"[^,\s]+", " ".join(arguments.experiments or []).lower()),
        edit=EditSettings(**{name: option(arguments, name) for name in _EDIT}),
        **{name: option(arguments, name) for name in _MODEL},
        **{name: value for name in _OWN if (value := getattr(arguments, name)) is not None},
    )
