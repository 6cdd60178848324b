"""From the notes that the band plays to a balanced mix and its stems."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from ...audio.loudness import dynamics_gain
from ...features.spectrum import FRAME_RATE_HZ
from ...leadsheet import Track
from ...types import Audio, Played
from .decoder import play_tracks
from .orchestra import Orchestra
from .voices import SYNTH_RATE_HZ


class MixSettings(NamedTuple):
    """How the band is mixed from `start_s` until the next settings."""

    start_s: float
    tone: float  # -1 (dark) to 1 (bright)
    reverb_s: float
    reverb_level: float
    lead_db: float  # how far the tune stands in front of the loudest other part, 0 or more
    gains_db: Mapping[str, float]  # what the user asked of any of `PARTS`, on top of that balance


def mix_down(
    orchestra: Orchestra,
    tracks: Sequence[Track],
    settings: Sequence[MixSettings],
    source: Audio,
    tuning: float,
    stems: bool = False,
) -> Played:
    """`tracks` at `SYNTH_RATE_HZ`, with the length and the dynamics of `source`."""
    time_s = torch.arange(round(source.duration_s * FRAME_RATE_HZ) + 2) / FRAME_RATE_HZ
    which = torch.bucketize(time_s, torch.tensor([s.start_s for s in settings]), right=True) - 1
    rooms = torch.tensor([s[1:4] for s in settings])[which.clamp(min=0)].T
    mix, parts = play_tracks(orchestra, tracks, tuning, rooms, stems)
    samples = round(source.duration_s * SYNTH_RATE_HZ) + 1
    audio = Audio(mix[:, :samples], SYNTH_RATE_HZ)
    gain = dynamics_gain(audio, source)
    audio.waveform.mul_(gain)
    parts = {part: wave[:, :samples].mul_(gain) for part, wave in parts.items()}
    return Played(audio, parts, tuple(tracks))
