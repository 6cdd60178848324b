"""`mst train reward` and `mst train image-lora`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..distributed import init_distributed
from ..painting.rewards.axes import ENCODERS, PRECISIONS, REWARD_WEIGHTS
from ..training.rewards.settings import (
    REWARD_NUMBERS,
    TUNE_NUMBERS,
    RewardSettings,
    TuneSettings,
)
from .common import add_numbers, add_options, option, progress, settings_of


def add_parser(choices: Any) -> None:
    """Add the commands to `mst train`'s subparsers."""
    text = "learn which pictures people prefer, for emotion, content and creativity"
    parser = choices.add_parser("reward", help=text, description=text)
    parser.set_defaults(run=reward)
    parser.add_argument(
        "table", type=Path, metavar="TABLE", help="columns: axis, text, preferred, other"
    )
    _add_output(parser, "for a reward model for each axis, and the cache")
    _add_choice(parser, "encoder", ENCODERS, "what reads pictures and texts; vit goes with MiniLM")
    add_numbers(parser, REWARD_NUMBERS, RewardSettings)
    add_options(parser, "device")

    text = "tune an SDXL-class model to reward models, with a LoRA each; run it again to resume"
    parser = choices.add_parser("image-lora", help=text, description=text)
    parser.set_defaults(run=image_lora)
    parser.add_argument(
        "pictures",
        type=Path,
        metavar="PICTURES",
        help="a table of image and text, a table of preferences, or a folder with a .txt for each",
    )
    parser.add_argument(
        "--model",
        required=True,
        metavar="PATH",
        help="a safetensors checkpoint, a Diffusers folder, or a name on huggingface.co",
    )
    parser.add_argument(
        "--rewards",
        type=Path,
        action="append",
        required=True,
        metavar="PATH",
        help="a reward model, or a folder of them; may be repeated",
    )
    _add_output(parser, "for the LoRAs and their checkpoints")
    for axis, weight in REWARD_WEIGHTS.items():
        text = f"its reward loss beside the denoising loss (default: {weight})"
        parser.add_argument(f"--{axis}-weight", type=float, metavar="X", help=text)
    add_numbers(parser, TUNE_NUMBERS, TuneSettings)
    parser.add_argument(
        "--size", type=int, metavar="N", help="pixels a side (default: the model's own)"
    )
    _add_choice(parser, "precision", PRECISIONS, "of the frozen UNet; auto is 16 bits on a GPU")
    add_options(parser, "device")


def _add_output(parser: ArgumentParser, text: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=text)


def _add_choice(parser: ArgumentParser, name: str, choices: tuple[str, ...], text: str) -> None:
    text += " (default: %(default)s)"
    parser.add_argument(f"--{name}", type=str.lower, choices=choices, default=choices[0], help=text)


def reward(arguments: Namespace) -> None:
    settings, device = settings_of(RewardSettings, arguments), option(arguments, "device")

    from ..training.rewards.preferences import train_rewards

    with progress("reward models") as on_step:
        trained = train_rewards(
            arguments.table, arguments.output, settings, device=device, on_step=on_step
        )
    print(*trained.values(), "For Rank Pictures, copy them to ComfyUI's models/mst.", sep="\n")


def image_lora(arguments: Namespace) -> None:
    settings, processes = settings_of(TuneSettings, arguments), init_distributed()
    weights = {axis: getattr(arguments, f"{axis}_weight") for axis in REWARD_WEIGHTS}

    from ..training.rewards.tuning import train_image_loras

    tuned = train_image_loras(
        arguments.model,
        arguments.pictures,
        arguments.rewards,
        arguments.output,
        {axis: weight for axis, weight in weights.items() if weight is not None},
        settings,
        device=option(arguments, "device"),
        precision=arguments.precision,
        processes=processes,
    )
    if processes.is_main:
        print(*tuned.values(), "For Load LoRA, copy them to ComfyUI's models/loras.", sep="\n")
