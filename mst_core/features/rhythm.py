"""The onset strength of a recording, at `FRAME_RATE_HZ`."""

from torch import Tensor

from .spectrum import mel_db


def onset_strength(wave: Tensor) -> Tensor:
    """(samples,) -> (frames,): the mean rise of the mel spectrum into each frame, in dB."""
    level_db = mel_db(wave)
    return level_db.diff(prepend=level_db[:, :1]).clamp_(min=0).mean(dim=0)
