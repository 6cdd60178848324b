"""`mst train`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..distributed import init_distributed
from ..painting.rewards.axes import PRECISIONS, REWARD_WEIGHTS
from ..settings import Option, options_of
from ..training.adapter.settings import TrainSettings
from ..training.painter.settings import PainterSettings
from ..training.rewards.settings import RewardSettings, TuneSettings
from .common import add_command, add_group, add_options, add_output, progress, settings_of

_RESUMES = "; run it again to resume"
# Of the models that learn from music played on soundfonts.
_RENDERED = {
    "soundfont": Option(
        Path, "a General MIDI soundfont (default: Debian's two)", repeats_as="soundfont"
    ),
    "scale": Option(float, "how much to train: 1 is as much as the shipped weights had", 1.0),
    "minutes": Option(float, "the most time to train each network for", float("inf")),
}


def add_parser(choices: Any) -> None:
    models = add_group(choices, "train", "MODEL", f"train one of the models{_RESUMES}")
    output = "a folder for checkpoints and weights (default: %(default)s)"

    parser = add_command(models, "starter", starter, "train the starter's voices and networks")
    text = "folders of MIDI or MusicXML (.mxl) files to learn rhythms from; optional"
    parser.add_argument("libraries", type=Path, nargs="*", metavar="FOLDER", help=text)
    add_output(parser, output, default=Path("starter-training"))
    add_options(parser, "device", **_RENDERED)

    text = "teach the networks that hear a lead sheet, from scores played on soundfonts"
    parser = add_command(models, "hearing", hearing, text)
    text = "folders of MIDI or MusicXML (.mxl) files to learn from"
    parser.add_argument("libraries", type=Path, nargs="*", metavar="FOLDER", help=text)
    add_output(parser, output, default=Path("hearing-training"))
    from_scratch = Option(bool, "start from nothing, not the shipped weights", False)
    teacher = Option(Path, "an earlier run's folder, whose transcriber a quicker one learns from")
    add_options(parser, "device", **_RENDERED, from_scratch=from_scratch, teacher=teacher)

    text = f"train an adapter, which learns what your pictures sound like{_RESUMES}"
    parser = add_command(models, "adapter", adapter, text)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a dataset's folder")
    add_output(parser, "a folder for the adapter, its loss plot, the checkpoint and the cache")
    add_options(parser, "backbone", "weights", "device", "clip", **options_of(TrainSettings))

    text = f"teach a small language model to write the prompts of mst paint{_RESUMES}"
    parser = add_command(models, "painter", painter, text)
    text = "a dataset, a table with a caption column, or a .txt file with one on each line"
    parser.add_argument("captions", type=Path, metavar="CAPTIONS", help=text)
    add_output(parser, "a folder for the painter, the checkpoint and the teacher's answers")
    add_options(parser, "device", **options_of(PainterSettings))

    text = "learn which pictures people prefer, for emotion, content and creativity"
    parser = add_command(models, "reward", reward, text)
    text = "columns: axis, text, preferred, other"
    parser.add_argument("table", type=Path, metavar="TABLE", help=text)
    add_output(parser, "a folder for a reward model for each axis, and the cache")
    add_options(parser, "device", **options_of(RewardSettings))
    _add_image_lora(models)


def _add_image_lora(models: Any) -> None:
    text = f"tune an SDXL-class model to reward models, with a LoRA each{_RESUMES}"
    parser = add_command(models, "image-lora", image_lora, text)
    text = "a table of image and text, a table of preferences, or a folder with a .txt for each"
    parser.add_argument("pictures", type=Path, metavar="PICTURES", help=text)
    required: Any = {"required": True, "metavar": "PATH"}
    text = "a safetensors checkpoint, a Diffusers folder, or a name on huggingface.co"
    parser.add_argument("--model", help=text, **required)
    text = "a reward model, or a folder of them; may be repeated"
    parser.add_argument("--rewards", type=Path, action="append", help=text, **required)
    add_output(parser, "a folder for the LoRAs and their checkpoints")
    weights = {
        f"{axis}_weight": Option(float, f"the weight of its reward loss (default: {weight})")
        for axis, weight in REWARD_WEIGHTS.items()
    }
    precision = Option(
        str, "the image model's number format; auto is 16 bits on a GPU", "auto", choices=PRECISIONS
    )
    add_options(parser, "device", **weights, **options_of(TuneSettings), precision=precision)


def adapter(arguments: Namespace) -> None:
    settings = settings_of(TrainSettings, arguments)
    processes = init_distributed()

    from ..backbones.loading import load_backbone
    from ..training.adapter.objectives import objective_for
    from ..training.adapter.trainer import plan_training, train_adapter

    plan_training(arguments.dataset, arguments.output)
    backbone = load_backbone(
        arguments.backbone, arguments.weights, arguments.device or processes.device
    )
    trained = train_adapter(
        objective_for(backbone),
        arguments.dataset,
        arguments.output,
        settings,
        clip=arguments.clip,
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
        teacher=arguments.teacher,
    )
    print(f"The weights are in {arguments.output}; set MST_HEARING to that folder to use them.")


def painter(arguments: Namespace) -> None:
    settings = settings_of(PainterSettings, arguments)
    processes, device = init_distributed(), arguments.device

    from ..training.painter.trainer import train_painter

    trained = train_painter(
        arguments.captions, arguments.output, settings, device=device, processes=processes
    )
    if processes.is_main:
        print(trained)


def reward(arguments: Namespace) -> None:
    settings, device = settings_of(RewardSettings, arguments), arguments.device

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
        device=arguments.device,
        precision=arguments.precision,
        processes=processes,
    )
    if processes.is_main:
        print(*tuned.values(), "For Load LoRA, copy them to ComfyUI's models/loras.", sep="\n")
