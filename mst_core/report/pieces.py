"""Audio for the player: short Opus files, which a browser decodes as it needs them.

Two <audio> elements drift apart, and a song decoded whole fills the memory. Pieces can be started
on one clock, exact to the sample. Each fades into the next, so that playing them all adds up to
the recording.
"""

import io
from collections.abc import Iterator

import av
import torch

from ..audio.conform import resample
from ..types import Audio

RATE_HZ = 48_000  # Opus's own
PIECE_S = 10  # from one piece's start to the next one's
OVERLAP_S = 0.04  # a whole number of samples at every usual rate
# On each side and never played: it lets the codec settle, so that a loop's wrap point is honest.
MARGIN_S = 0.04
_BITS_PER_S = (32_000, 128_000)
_USUAL_LIMIT_BITS = 8 * 30_000_000


def bit_rate(total_s: float) -> int:
    """The Opus bit rate: full up to half an hour of audio in all, then lowered to stay near 30 MB."""
    return min(max(round(_USUAL_LIMIT_BITS / total_s), _BITS_PER_S[0]), _BITS_PER_S[1])


def pieces(audio: Audio, bits_per_s: int) -> Iterator[bytes]:
    """Ogg files. Piece k, past its margin, begins at k * `PIECE_S`."""
    rate, length = audio.sample_rate, audio.waveform.shape[1]
    size, overlap, margin = (round(time_s * rate) for time_s in (PIECE_S, OVERLAP_S, MARGIN_S))
    for start in range(0, length, size):
        end = start + size
        places = torch.arange(start - margin, min(end + overlap, length) + margin)
        piece = audio.waveform[:, places % length]
        if start > 0:
            piece *= ((places - start) / overlap).clamp(0, 1)
        if end < length:
            piece *= 1 - ((places - end) / overlap).clamp(0, 1)
        yield opus(Audio(piece, rate), bits_per_s)


def opus(audio: Audio, bits_per_s: int) -> bytes:
    """An Ogg file. Surround is mixed to mono."""
    mixed = audio.waveform.mean(dim=0, keepdim=True) if len(audio.waveform) > 2 else audio.waveform
    waveform = resample(mixed, audio.sample_rate, RATE_HZ)
    file, layout = io.BytesIO(), "mono" if len(waveform) == 1 else "stereo"
    repeatable = {"fflags": "+bitexact"}  # or each file gets a random serial number
    with av.open(file, "w", "ogg", container_options=repeatable) as container:
        # Below effort 7, Opus skips its costliest analysis; at these rates music loses little.
        options = {"b": str(bits_per_s), "compression_level": "3", "vbr": "constrained"}
        stream = container.add_stream("libopus", RATE_HZ, options, layout=layout)
        frame = av.AudioFrame.from_ndarray(waveform.T.reshape(1, -1).numpy(), "flt", layout)
        frame.sample_rate, frame.pts = RATE_HZ, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
