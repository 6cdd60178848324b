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
from ...features.hearing.networks import (
    SHIPPED,
    load_network,
    load_transcriber,
    network_path,
    save_network,
)
from ...features.hearing.tracker import Tracker
from ...features.hearing.transcriber import Transcriber
from ...files import require_output
from ..loop import Run
from .corpus import heard_clips
from .distil import distil, sounds, student_of
from .perform import any_song
from .render import load_soundfonts
from .scores import Piece, readable_pieces
from .train_follower import train_follower
from .train_harmoniser import train_harmoniser
from .train_tracker import train_tracker
from .train_transcriber import train_transcriber

STEPS = {"transcriber": 4_000, "follower": 4_000, "tracker": 15_000, "harmoniser": 2_000}
CLIPS = 2_000
STUDENT_STEPS = 3_000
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
    teacher: Path | None = None,
) -> None:
    """Leave the four networks' weights in `folder`, going on from whatever is there already.

    Each of `libraries` is a folder of scores. Training starts from the shipped weights, unless
    it is `from_scratch`, which makes a large transcriber. With `teacher`, the folder of such a
    one, the transcriber is instead a small one that is distilled from it.
    """
    require_range("scale", scale, 0.00001, 100)
    require_range("minutes", minutes, 0.01, math.inf)
    torch.manual_seed(0)
    transcriber = Transcriber() if from_scratch else load_transcriber(SHIPPED).requires_grad_(True)
    large = load_transcriber(teacher) if teacher else None
    follower, tracker, harmoniser = Follower(), Tracker(), Harmoniser()
    require_output(network_path(tracker, folder), inputs=())
    fonts, scores = load_soundfonts(soundfonts), list(map(read_library, libraries))
    songs = partial(any_song, scores)

    def stage(network: nn.Module, fit: Callable[[Run], None], full_steps: int = 0) -> None:
        path = network_path(network, folder)
        if not path.exists():
            steps = math.ceil(scale * (full_steps or STEPS[path.stem]))
            fit(Run(folder / "checkpoints" / f"{path.stem}.pt", steps, device, minutes))
            save_network(network, folder)

    for network in () if from_scratch else (follower, tracker, harmoniser):
        load_network(network, SHIPPED).requires_grad_(True)
    if large is None:
        stage(transcriber, partial(train_transcriber, transcriber, songs, fonts))
    else:
        heard = partial(sounds, songs, fonts)
        student = student_of(large, heard)
        stage(student, partial(distil, student, large, heard), STUDENT_STEPS)
    numbers, ears = range(math.ceil(scale * CLIPS)), load_transcriber(folder).to(device)
    clips = heard_clips(ears, songs, fonts, numbers, folder / "corpus")
    stage(follower, partial(train_follower, follower, clips))
    stage(tracker, partial(train_tracker, tracker, clips, songs))
    stage(harmoniser, partial(train_harmoniser, harmoniser, [p for own in scores for p in own]))


def read_library(folder: Path) -> list[Piece]:
    """The pieces of every score in `folder` and under it."""
    pieces = []
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in _SUFFIXES]
    for path in tqdm(paths, desc=folder.name, unit="file"):
        pieces += readable_pieces(path)
    if not pieces:
        raise MSTError(
            f"{bare_name(folder)} holds no score with eight regular bars; give a folder of "
            f"{', '.join(_SUFFIXES)} files."
        )
    return pieces
