"""`mst evaluate`."""

import json
import os
import re
import sys
from argparse import Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..distributed import init_distributed
from ..errors import MSTError
from ..evaluate.settings import EXPERIMENTS, EvaluateSettings
from ..settings import Option, options_of
from ..types import EditSettings
from .common import JSON, add_command, add_options, add_output, progress, settings_of

_NOT_TESTED = ("start", "end", "fade", "loop", "method", "gamma", "eta", "held_share")


def add_parser(choices: Any) -> None:
    listed = "".join(f"\n  {name:<14}{what}" for name, what in EXPERIMENTS.items())
    more = {"epilog": f"experiments:{listed}", "formatter_class": RawDescriptionHelpFormatter}
    text = "run the papers' experiments on a dataset's test split"
    parser = add_command(choices, "evaluate", evaluate, text, **more)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a dataset's folder")
    add_output(parser, "a folder; name it again to resume")
    text = "which of those below to run (default: all)"
    parser.add_argument("--experiments", nargs="+", action="extend", metavar="NAME", help=text)
    dry_run = Option(bool, "only check, and say how many restyles would run", False)
    add_options(parser, **options_of(EvaluateSettings), dry_run=dry_run, json=JSON)
    tested = (name for name in options_of(EditSettings) if name not in _NOT_TESTED)
    add_options(parser.add_argument_group("the edit under test"), *tested)


def _model(name: str) -> str | Path:
    """A path, or else a name on the hub. The results give a path without its folders."""
    return Path(name).absolute() if os.path.exists(name) else name


def evaluate(arguments: Namespace) -> None:
    settings = _settings(arguments)

    processes = init_distributed()

    from ..evaluate import run
    from ..evaluate.output import FAILURES

    def tell(forecast: str) -> None:
        if arguments.dry_run:
            print(json.dumps({"forecast": forecast}) if arguments.json else forecast)
        else:
            tqdm.write(forecast, file=sys.stderr)

    with progress("evaluate") as on_step:
        done = run.evaluate(
            arguments.dataset,
            arguments.output,
            settings,
            processes=processes,
            on_forecast=tell,
            on_step=on_step if processes.is_main else None,
            dry_run=arguments.dry_run,
        )
    if processes.is_main and not arguments.dry_run:
        print(json.dumps(done.results) if arguments.json else done)
        if failures := done.results["failures"]:
            first = "{item}: {reason}".format(**failures[0])
            raise MSTError(
                f"{len(failures)} item(s) failed and are left out; see {done.folder / FAILURES}. "
                f"The first is {first}"
            )


def _settings(arguments: Namespace) -> EvaluateSettings:
    for name in ("clip", "image_model", *["llm"] * (not arguments.llm_server)):
        if model := getattr(arguments, name):
            setattr(arguments, name, _model(model))
    experiments = re.findall(r"[^,\s]+", " ".join(arguments.experiments or []).lower())
    edit = settings_of(EditSettings, arguments)
    return settings_of(EvaluateSettings, arguments, experiments=experiments, edit=edit)
