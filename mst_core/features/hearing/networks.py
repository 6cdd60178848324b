"""The hearing's weights: the shipped ones, or those in the folder that `MST_HEARING` names."""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from ...weights import damaged, load_weights, read_metadata, save_weights
from .follower import Follower
from .harmoniser import Harmoniser
from .tracker import Tracker
from .transcriber import Transcriber

SHIPPED = Path(__file__).with_name("weights")
_VERSION = 1
_TRANSCRIBER_VERSION = 2  # states its sizes, which in version 1 were always the same


class Networks(NamedTuple):
    transcriber: Transcriber
    follower: Follower
    tracker: Tracker


def weights_folder() -> Path:
    return Path(os.environ.get("MST_HEARING") or SHIPPED).expanduser().resolve()


@lru_cache(maxsize=2)
def load_networks(folder: Path) -> Networks:
    with torch.random.fork_rng(devices=[]):  # building layers draws from the caller's generator
        transcriber = load_transcriber(folder)
        return Networks(
            transcriber, load_network(Follower(), folder), load_network(Tracker(), folder)
        )


def load_transcriber(folder: Path) -> Transcriber:
    """Of whatever sizes its file states."""
    path, kind = folder / "transcriber.safetensors", "hearing transcriber"
    found = read_metadata(
        path, kind=kind, version=_TRANSCRIBER_VERSION, noun=kind, maker="mst train hearing"
    )
    try:
        network = Transcriber(**json.loads(found.get("sizes", "{}")))
        network.load_state_dict(load_weights(path, kind=kind, version=int(found["version"])))
    except (RuntimeError, TypeError, ValueError) as error:
        raise damaged(path, kind) from error
    return network.eval().requires_grad_(False)


@lru_cache(maxsize=2)
def load_harmoniser(folder: Path) -> Harmoniser:
    """The shipped one serves a folder that has none of its own."""
    with torch.random.fork_rng(devices=[]):
        model = Harmoniser()
    return load_network(model, folder if network_path(model, folder).exists() else SHIPPED)


def network_path(network: nn.Module, folder: Path) -> Path:
    return folder / f"{type(network).__name__.lower()}.safetensors"


def load_network[Net: nn.Module](network: Net, folder: Path) -> Net:
    path = network_path(network, folder)
    network.load_state_dict(load_weights(path, kind=f"hearing {path.stem}", version=_VERSION))
    return network.eval().requires_grad_(False)


def save_network(network: nn.Module, folder: Path) -> None:
    path, tensors = network_path(network, folder), network.state_dict()
    halved = {name: tensor.half() for name, tensor in tensors.items()}
    version, metadata = _VERSION, {}
    if isinstance(network, Transcriber):
        sizes = {"width": network.width, "layout": network.layout}
        version, metadata = _TRANSCRIBER_VERSION, {"sizes": json.dumps(sizes)}
    save_weights(halved, path, kind=f"hearing {path.stem}", version=version, **metadata)
