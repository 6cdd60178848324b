"""Small videos, as cameras and editors make them."""

from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.stream import Disposition
from PIL import Image

from mst_core import Audio

FPS = 10


class Track(NamedTuple):
    audio: Audio
    start_s: float = 0.0
    is_default: bool = False
    codec: str = "aac"
    hole_s: tuple[float, float] = (0, 0)  # what the recorder dropped


def write_clip(path, tracks, colours=("red",) * 3, codec="libx264", start_s=0, rotation=0):
    """A second of each of `colours`, with a moving stripe so that no two frames are alike."""
    with av.open(str(path), "w") as out:
        picture = out.add_stream(codec, FPS) if colours else None
        if picture:
            picture.codec_context.width, picture.codec_context.height = 64, 48
            if rotation:
                picture.set_display_rotation(rotation)
        sounds = [
            out.add_stream(track.codec, track.audio.sample_rate, layout=_layout(track.audio))
            for track in tracks
        ]
        for stream, track in zip(sounds, tracks, strict=True):
            stream.disposition = Disposition.default.value * track.is_default
        packets = []
        for index in range(FPS * len(colours)):
            image = Image.new("RGB", (64, 48), colours[index // FPS])
            image.paste("grey", (index % 60, 0, index % 60 + 4, 8))
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = index + round(start_s * FPS), Fraction(1, FPS)
            packets += picture.encode(frame)
        packets += picture.encode(None) if picture else []
        for stream, track in zip(sounds, tracks, strict=True):
            wave, rate = track.audio.waveform.numpy(), track.audio.sample_rate
            frame = av.AudioFrame.from_ndarray(
                np.ascontiguousarray(wave), "fltp", _layout(track.audio)
            )
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = round((start_s + track.start_s) * rate)
            first, last = track.hole_s
            packets += [
                packet
                for packet in (*stream.encode(frame), *stream.encode(None))
                if not first <= packet.pts * packet.time_base < last
            ]
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def picture_packets(path):
    """Each packet's bytes, with the millisecond at which it is shown."""
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
        return [(round(1000 * p.pts * p.time_base), bytes(p)) for p in packets]


def loudest_s(path):
    """When the loudest sample of the first sound track comes after the first frame."""
    with av.open(str(path)) as container:
        first_s = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        peaks = []
        for frame in container.decode(audio=0):
            wave = np.abs(frame.to_ndarray().astype(float))
            wave = wave[0] if frame.format.is_planar else wave[0, :: frame.layout.nb_channels]
            peaks.append((wave.max(), frame.time + wave.argmax() / frame.sample_rate))
    return max(peaks)[1] - first_s


def _layout(audio):
    return "mono" if len(audio.waveform) == 1 else "stereo"
