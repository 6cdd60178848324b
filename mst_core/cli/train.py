"""`mst train`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..distributed import init_distributed
from ..options import OPTIONS
from ..training.adapter.settings import NUMBERS, TrainSettings
from . import train_painter, train_rewards
from .common import add_numbers, add_options, option, settings_of


def add_parser(choices: Any) -> None:
    """Add the command to argparse's subparsers."""
    text = "make weights; run it again to resume"
    models = choices.add_parser("train", help=text, description=text)
    models = models.add_subparsers(metavar="MODEL", required=True)

    _add_starter(models)
    _add_hearing(models)
    _add_adapter(models)
    train_painter.add_parser(models)
    train_rewards.add_parser(models)


def _add_adapter(models: Any) -> None:
    text = "teach a frozen backbone what your pictures sound like; run it again to resume"
    parser = models.add_parser("adapter", help=text, description=text)
    parser.set_defaults(run=adapter)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="from mst dataset build")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for the adapter, its loss plot, the checkpoint and the cache",
    )
    for name in ("backbone", "weights", "encoder", "device"):
        kind, text, default = OPTIONS[name]
        parser.add_argument(
            f"--{name}",
            type=Path if kind is Path else str.lower,
            default=default,
            metavar="PATH" if kind is Path else "TEXT",
            help=f"{text} (default: {default})" if default else text,
        )
    add_options(parser, "clip")
    add_numbers(parser, NUMBERS, TrainSettings)


def _add_starter(models: Any) -> None:
    text = "train the starter's voices and networks"
    parser = models.add_parser("starter", help=text, description=text)
    parser.set_defaults(run=starter)
    parser.add_argument(
        "libraries",
        type=Path,
        nargs="*",
        metavar="FOLDER",
        help="of MIDI or MusicXML (.mxl) files for the band's rhythms; without any, they stay ours",
    )
    _add_rendered(parser, "starter-training")


def _add_hearing(models: Any) -> None:
    text = "teach the networks that hear a lead sheet, from scores played on soundfonts"
    parser = models.add_parser("hearing", help=text, description=text)
    parser.set_defaults(run=hearing)
    parser.add_argument(
        "libraries", type=Path, nargs="*", metavar="FOLDER", help="of MIDI or MusicXML (.mxl) files"
    )
    parser.add_argument(
        "--from-scratch", action="store_true", help="start from nothing, not the shipped weights"
    )
    _add_rendered(parser, "hearing-training")


def _add_rendered(parser: Any, output: str) -> None:
    """The flags of a model that learns from music played on soundfonts."""
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(output),
        metavar="DIR",
        help="for checkpoints and weights (default: %(default)s)",
    )
    parser.add_argument(
        "--soundfont",
        type=Path,
        action="append",
        metavar="PATH",
        help="a General MIDI soundfont; may be repeated (default: Debian's two)",
    )
    parser.add_argument(
        "--scale",
        type=float,
        default=1.0,
        metavar="X",
        help="a factor on the steps and data of the shipped weights",
    )
    parser.add_argument(
        "--minutes",
        type=float,
        default=float("inf"),
        metavar="X",
        help="the most time to train each network for",
    )
    parser.add_argument("--device", type=str.lower, metavar="TEXT", help=OPTIONS["device"].help)


def adapter(arguments: Namespace) -> None:
    settings = settings_of(TrainSettings, arguments)
    processes = init_distributed()

    from ..backbones.loading import load_backbone
    from ..training.adapter.courses import course_for
    from ..training.adapter.trainer import plan_training, train_adapter

    plan_training(arguments.dataset, arguments.output)
    backbone = load_backbone(
        arguments.backbone, arguments.weights, arguments.device or processes.device
    )
    trained = train_adapter(
        course_for(backbone),
        arguments.dataset,
        arguments.output,
        settings,
        clip=option(arguments, "clip"),
        processes=processes,
    )
    if processes.is_main:
        print(trained)


def starter(arguments: Namespace) -> None:
    from ..training.starter.recipe import train_starter
    from ..weights import find_device

    folder, device = arguments.output, find_device(arguments.device)
    train_starter(
        folder,
        arguments.soundfont,
        device,
        libraries=arguments.libraries,
        scale=arguments.scale,
        minutes=arguments.minutes,
    )
    print(f"The weights are in {folder}; restyle with them by adding --weights {folder}.")


def hearing(arguments: Namespace) -> None:
    from ..training.hearing.recipe import train_hearing
    from ..weights import find_device

    train_hearing(
        arguments.output,
        arguments.libraries,
        arguments.soundfont,
        find_device(arguments.device),
        scale=arguments.scale,
        minutes=arguments.minutes,
        from_scratch=arguments.from_scratch,
    )
    print(f"The weights are in {arguments.output}; set MST_HEARING to that folder to use them.")
