"""The whole training of the hearing: the transcriber, then the others on what that hears."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

from ...errors import MSTError, bare_name, require_range
from ...features.hearing.follower import Follower
from ...features.hearing.harmoniser import Harmoniser
from ...features.hearing.networks import SHIPPED, load_network, network_path, save_network
from ...features.hearing.tracker import Tracker
from ...features.hearing.transcriber import Transcriber
from ...files import require_output
from ..loop import Run
from .corpus import heard_clips
from .perform import any_song
from .render import load_soundfonts
from .scores import Piece, read_pieces
from .train_follower import train_follower
from .train_harmoniser import train_harmoniser
from .train_tracker import train_tracker
from .train_transcriber import train_transcriber

STEPS = {"transcriber": 4_000, "follower": 4_000, "tracker": 15_000, "harmoniser": 2_000}
CLIPS = 2_000
_SUFFIXES = (".mid", ".midi", ".mxl")


def train_hearing(
    folder: Path,
    libraries: Sequence[Path],
    soundfonts: Sequence[Path] | None,
    device: torch.device,
    *,
    scale: float = 1.0,
    minutes: float = math.inf,
    from_scratch: bool = False,
) -> None:
    """Leave the four networks' weights in `folder`, going on from whatever is there already.

    Each of `libraries` is a folder of scores. Training starts from the shipped weights, unless
    it is `from_scratch`.
    """
    require_range("scale", scale, 0.00001, 100)
    require_range("minutes", minutes, 0.01, math.inf)
    torch.manual_seed(0)
    networks = Transcriber(), Follower(), Tracker(), Harmoniser()
    transcriber, follower, tracker, harmoniser = networks
    require_output(network_path(tracker, folder), inputs=())
    fonts, scores = load_soundfonts(soundfonts), list(map(read_library, libraries))
    songs = partial(any_song, scores)

    def stage(network: nn.Module, fit: Callable[[Run], None]) -> None:
        path = network_path(network, folder)
        if not path.exists():
            steps = math.ceil(scale * STEPS[path.stem])
            fit(Run(folder / "checkpoints" / f"{path.stem}.pt", steps, device, minutes))
            save_network(network, folder)

    for network in () if from_scratch else networks:
        load_network(network, SHIPPED).requires_grad_(True)
    stage(transcriber, partial(train_transcriber, transcriber, songs, fonts))
    numbers, ears = range(math.ceil(scale * CLIPS)), load_network(transcriber, folder).to(device)
    clips = heard_clips(ears, songs, fonts, numbers, folder / "corpus")
    stage(follower, partial(train_follower, follower, clips))
    stage(tracker, partial(train_tracker, tracker, clips, songs))
    stage(harmoniser, partial(train_harmoniser, harmoniser, [p for own in scores for p in own]))


def read_library(folder: Path) -> list[Piece]:
    """A file that cannot be read is named and passed over."""
    pieces = []
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SUFFIXES]
    for path in tqdm(paths, desc=folder.name, unit="file"):
        try:
            pieces += read_pieces(path)
        except ImportError as error:
            raise MSTError(
                f'Reading scores needs {error.name}: run pip install ".[train]".'
            ) from error
        except Exception as error:  # a damaged score can raise anything
            tqdm.write(f"{bare_name(path)} was left out: {error!r}")
    if not pieces:
        raise MSTError(
            f"{bare_name(folder)} holds no score with eight regular bars; give a folder of "
            f"{', '.join(_SUFFIXES)} files."
        )
    return pieces
