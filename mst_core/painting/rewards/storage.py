"""A reward model's file: safetensors, with a format version and its encoders' names."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import MSTError, bare_name
from ...features.clip import CLIP_MODEL, LAION_MODEL
from ...weights import damaged, load_built, read_metadata, save_weights
from .axes import AXES, ENCODERS, SIDES
from .network import Layout, Record, RewardModel, encoder_models

_KIND, _VERSION, _NOUN = "picture-reward", 1, "reward model"

Rewards = str | Path | RewardModel | Sequence[str | Path | RewardModel]


def save_reward(model: RewardModel, path: Path) -> None:
    picture_model, text_model = encoder_models(model.view.encoder, model.view.clip)
    save_weights(
        model.state_dict(),
        path,
        kind=_KIND,
        version=_VERSION,
        layout=json.dumps(model.layout._asdict()),
        record=json.dumps(model.record and model.record._asdict()),
        picture_model=picture_model,
        text_model=text_model,
    )


def find_rewards(folder: Path, pattern: str = "*.safetensors") -> dict[Path, str]:
    """The reward models among a folder's files, each with its axis. It reads no weights."""
    found = {}
    for path in sorted(folder.glob(pattern)):
        with suppress(MSTError):  # some other model's weights
            found[path] = _header(path)[0].axis
    return found


def load_rewards(given: Rewards) -> dict[str, RewardModel]:
    """Load reward models by axis, from files, folders of them, or models that are loaded already."""
    models: dict[str, RewardModel] = {}
    for one in [given] if isinstance(given, str | Path | RewardModel) else given:
        for model in [one] if isinstance(one, RewardModel) else map(load_reward, _files(Path(one))):
            if other := models.get(axis := model.layout.axis):
                raise MSTError(f"{other.name} and {model.name} both score {axis}; choose one.")
            models[axis] = model
    return {axis: models[axis] for axis in AXES if axis in models}


def load_reward(path: Path) -> RewardModel:
    header = _header(path)
    model = load_built(lambda: RewardModel(*header), path, kind=_KIND, version=_VERSION, noun=_NOUN)
    model.name = path.name
    return model


def _files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    # One that goes by its usual name is loaded even if it is damaged, so that the user hears of it.
    usual = {file for axis in AXES if (file := path / f"{axis}.safetensors").exists()}
    if not (files := sorted(usual | set(find_rewards(path)))):
        raise MSTError(f"{bare_name(path)} holds no reward model; make one with mst train reward.")
    return files


def _header(path: Path) -> tuple[Layout, Record | None, str]:
    """A model's layout, its accuracy, and its CLIP, which release 0.3.0 took from LAION."""
    found = read_metadata(path, kind=_KIND, version=_VERSION, noun=_NOUN, maker="mst train reward")
    try:
        layout, record = Layout(**json.loads(found["layout"])), json.loads(found["record"])
        is_known = layout.axis in AXES and layout.encoder in ENCODERS
        if not is_known or layout.side not in range(SIDES[0], SIDES[1] + 1):
            raise ValueError(layout)
        named = found["picture_model"], found["text_model"]
        clip = LAION_MODEL if LAION_MODEL in named else CLIP_MODEL
        if named != encoder_models(layout.encoder, clip):
            raise MSTError(
                f"{bare_name(path)} was trained through {' and '.join(named)}, which this release "
                "does not use; train it again."
            )
        return layout, record and Record(float(record["accuracy"]), int(record["pairs"])), clip
    except (KeyError, ValueError, TypeError) as error:
        raise damaged(path, _NOUN) from error
