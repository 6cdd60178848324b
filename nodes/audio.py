"""ComfyUI's AUDIO, and what our nodes send along with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..mst_core.audio.limits import MAX_CHANNELS
from ..mst_core.errors import MSTError
from ..mst_core.leadsheet import Arrangement, LeadSheet
from ..mst_core.types import Audio

AudioWire = Mapping[str, Any]  # other packs send lazy mappings as well as dicts

# Each channel's share of (left, right) in the downmix of ITU-R BS.775, in FLAC's channel orders.
_LEFT, _RIGHT, _CENTRE, _LFE = (1.0, 0.0), (0.0, 1.0), (0.707, 0.707), (0.0, 0.0)
_SURROUNDS = [(0.707, 0.0), (0.0, 0.707)]
_DOWNMIX = {
    3: [_LEFT, _RIGHT, _CENTRE],
    4: [_LEFT, _RIGHT, *_SURROUNDS],
    5: [_LEFT, _RIGHT, _CENTRE, *_SURROUNDS],
    6: [_LEFT, _RIGHT, _CENTRE, _LFE, *_SURROUNDS],
    7: [_LEFT, _RIGHT, _CENTRE, _LFE, (0.5, 0.5), *_SURROUNDS],
    8: [_LEFT, _RIGHT, _CENTRE, _LFE, *_SURROUNDS, *_SURROUNDS],
}


@dataclass(frozen=True, eq=False)
class Clip:
    """One entry of an AUDIO batch, with all its channels and what is known of its notes."""

    audio: Audio
    sheet: LeadSheet | None = None  # if it was read from a MIDI file
    arrangement: Arrangement | None = None  # if the starter played it
    stems: Mapping[str, Audio] = field(default_factory=dict)
    under: Audio | None = None  # the voice that Separate Vocals took out of it


class _Attached(NamedTuple):
    waveform: Tensor  # a node that changes the sound sends another, and `clips` then do not apply
    clips: list[Clip]


def to_audio(batch: Sequence[Audio | Clip]) -> dict[str, Any]:
    """An AUDIO batch. ComfyUI's own nodes garble surround, so they are given its stereo downmix."""
    given = [one if isinstance(one, Clip) else Clip(one) for one in batch]
    waveform = torch.stack([_downmix(clip.audio.waveform) for clip in given])
    rate = given[0].audio.sample_rate
    if waveform.shape[1] == len(given[0].audio.waveform):  # so that the samples are held once
        given = [replace(c, audio=Audio(row, rate)) for c, row in zip(given, waveform, strict=True)]
    return {"waveform": waveform, "sample_rate": rate, "mst_clips": _Attached(waveform, given)}


def clips(audio: AudioWire | None) -> list[Audio]:
    """The sound of each clip in an AUDIO batch."""
    return [clip.audio for clip in whole_clips(audio)]


def whole_clips(audio: AudioWire | None) -> list[Clip]:
    """Each clip in an AUDIO batch, whichever pack made it."""
    if audio is None:
        raise MSTError("No audio arrived; if it comes from a video, choose one with a sound track.")
    try:
        waveform, rate = torch.as_tensor(audio["waveform"]), int(audio["sample_rate"])
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise MSTError(
            "The audio has no waveform and sample rate; load it with Load Audio (MST)."
        ) from error
    attached = audio.get("mst_clips")
    if attached and attached.waveform is waveform and attached.clips[0].audio.sample_rate == rate:
        return attached.clips
    return [Clip(Audio(row, rate)) for row in _batch(waveform, rate)]


def voice_for_each[Voice](voices: Sequence[Voice], backings: int) -> list[Voice]:
    """A vocal stem for each of `backings`, of which those that share one follow each other."""
    if backings % len(voices):
        raise MSTError(
            f"{len(voices)} vocal stems cannot go with {backings} backings; give each as many."
        )
    return [voice for voice in voices for _ in range(backings // len(voices))]


def _batch(waveform: Tensor, rate: int) -> Tensor:
    """(clips, channels, samples) in float32 on the CPU."""
    if not waveform.numel() or rate <= 0:
        raise MSTError("The audio holds no sound; check the node that it comes from.")
    shape = (1,) * (3 - waveform.ndim) + tuple(waveform.shape)
    if len(shape) > 3 or shape[1] > MAX_CHANNELS:
        raise MSTError(
            f"The audio's shape is {list(waveform.shape)}; "
            f"make it [batch, up to {MAX_CHANNELS} channels, samples]."
        )
    batch = waveform.detach().reshape(shape).cpu().float()
    if waveform.is_floating_point():
        return batch
    low, high = torch.iinfo(waveform.dtype).min, torch.iinfo(waveform.dtype).max + 1
    return (batch - (low + high) / 2) / ((high - low) / 2)


def _downmix(waveform: Tensor) -> Tensor:
    if len(waveform) <= 2:
        return waveform
    stereo = torch.tensor(_DOWNMIX[len(waveform)]).T @ waveform
    return stereo / stereo.abs().max().clamp(min=1)
