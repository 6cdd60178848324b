"""From an edited latent to sound in the source's shape and at its loudness."""

from torch import Tensor

from .audio.conform import conform, fade_out
from .audio.loudness import match_loudness
from .errors import MSTError
from .types import Audio, Backbone, Encoded, Played

_NEXT = "run mst check, or the Check Backbone node"


def finish(
    backbone: Backbone,
    edited: Tensor,
    source: Encoded,
    strength: float,
    heard: slice,
    stems: bool = False,
) -> Played:
    """Never silent, and never with samples that are not numbers. Loudness is matched in `heard`."""
    if not _is_finite(edited):
        raise MSTError(f"The model gave values that are not numbers; {_NEXT}.")

    def play(latent: Tensor) -> Played:
        sound, parts, tracks, notes = backbone.play(latent, source, stems)
        if not _is_finite(sound.waveform):
            raise MSTError(f"The decoder gave samples that are not numbers; {_NEXT}.")
        backbone.require_sound(sound, source.audio)
        sound = fade_out(conform(sound, source.audio, parts), stems=parts)
        return Played(match_loudness(sound, source.audio, heard, parts), parts, tracks, notes)

    result, parts, tracks, notes = play(edited)
    if strength < backbone.recipe.restore_below:
        # A small edit should leave most of the recording, including what the codec cannot hold.
        share, unedited = 1 - strength / backbone.recipe.restore_below, play(source.latent)
        lost = source.audio.waveform - unedited.audio.waveform
        mixed = Audio(result.waveform + share * lost, result.sample_rate)
        for name, part in parts.items():
            part.sub_(unedited.stems.pop(name), alpha=share)
        if stems:
            parts["source"] = share * source.audio.waveform
        result = match_loudness(mixed, source.audio, heard, parts)
    if not result.waveform.any():
        raise MSTError(f"The result is silent; {backbone.advice.silent_result}.")
    return Played(result, parts, tracks, notes)


def _is_finite(values: Tensor) -> bool:
    return all(end.isfinite() for end in values.aminmax())  # with no copy of a whole song
