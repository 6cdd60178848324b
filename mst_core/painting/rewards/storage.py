"""A reward model's file: safetensors, with a format version and its encoders' names."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from ...errors import MSTError
from ...files import open_input
from ...weights import load_weights, save_weights
from .axes import AXES, ENCODERS, SIDES
from .network import Layout, Record, RewardModel, encoder_models

_KIND, _VERSION = "picture-reward", 1

Rewards = str | Path | RewardModel | Sequence[str | Path | RewardModel]


def save_reward(model: RewardModel, path: Path) -> None:
    picture_model, text_model = encoder_models(model.layout.encoder)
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
    """By axis, from files, folders of them, or models that are loaded already."""
    models: dict[str, RewardModel] = {}
    for one in [given] if isinstance(given, str | Path | RewardModel) else given:
        for model in [one] if isinstance(one, RewardModel) else map(load_reward, _files(Path(one))):
            if other := models.get(axis := model.layout.axis):
                raise MSTError(f"{other.name} and {model.name} both score {axis}; choose one.")
            models[axis] = model
    return {axis: models[axis] for axis in AXES if axis in models}


def load_reward(path: Path) -> RewardModel:
    layout, record = _header(path)
    tensors = {n: x.float() for n, x in load_weights(path, kind=_KIND, version=_VERSION).items()}
    try:
        with torch.device("meta"):
            model = RewardModel(layout, record)
        model.load_state_dict(tensors, assign=True)
    except (RuntimeError, TypeError) as error:
        raise _damaged(path) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise _damaged(path)
    model.name = path.name
    return model.eval().requires_grad_(False)


def _files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    # One that goes by its usual name is loaded even if it is damaged, so that the user hears of it.
    usual = {file for axis in AXES if (file := path / f"{axis}.safetensors").exists()}
    if not (files := sorted(usual | set(find_rewards(path)))):
        raise MSTError(f"{path} holds no reward model; make one with mst train reward.")
    return files


def _header(path: Path) -> tuple[Layout, Record | None]:
    open_input(path).close()
    try:
        with safe_open(path, framework="pt") as file:
            found = file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise MSTError(f"{path} is cut short, or is not a safetensors file.") from error
    if found.get("kind") != _KIND:
        raise MSTError(f"{path} is not a reward model; make one with mst train reward.")
    try:
        if int(found["version"]) > _VERSION:
            raise MSTError(
                f"{path} is a reward model of version {found['version']}, but this release reads "
                f"up to version {_VERSION}; upgrade music-style-transfer."
            )
        layout, record = Layout(**json.loads(found["layout"])), json.loads(found["record"])
        is_known = layout.axis in AXES and layout.encoder in ENCODERS
        if not is_known or layout.side not in range(SIDES[0], SIDES[1] + 1):
            raise ValueError(layout)
        if (named := (found["picture_model"], found["text_model"])) != encoder_models(
            layout.encoder
        ):
            raise MSTError(
                f"{path} was trained through {' and '.join(named)}, which this release does not "
                "use; train it again."
            )
        return layout, record and Record(float(record["accuracy"]), int(record["pairs"]))
    except (KeyError, ValueError, TypeError) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> MSTError:
    return MSTError(f"The reward model {path} is damaged; copy or train it again.")
