"""From an edited latent to sound in the source's shape and at its loudness."""

from torch import Tensor

from .audio.conform import conform, fade_out
from .audio.loudness import match_loudness
from .errors import MSTError
from .types import Audio, Backbone, Encoded

_NEXT = "check the backbone (mst check, or the Check Backbone node) to see which stage fails"


def finish(
    backbone: Backbone, edited: Tensor, source: Encoded, strength: float, heard: slice
) -> Audio:
    """Never silent, and never with samples that are not numbers. Loudness is matched in `heard`."""
    if not _is_finite(edited):
        raise MSTError(f"The model gave values that are not numbers (NaN or infinity); {_NEXT}.")

    def decode(latent: Tensor) -> Audio:
        sound = backbone.decode(latent, source)
        if not _is_finite(sound.waveform):
            raise MSTError(f"The decoder gave samples that are not numbers; {_NEXT}.")
        backbone.require_sound(sound, source.audio)
        sound = fade_out(conform(sound, source.audio))
        return match_loudness(sound, source.audio, heard)

    result = decode(edited)
    if strength < backbone.recipe.restore_below:
        # A small edit should leave most of the recording, including what the codec cannot hold.
        lost = source.audio.waveform - decode(source.latent).waveform
        share = 1 - strength / backbone.recipe.restore_below
        mixed = Audio(result.waveform + share * lost, result.sample_rate)
        result = match_loudness(mixed, source.audio, heard)
    if not result.waveform.any():
        raise MSTError(f"The result is silent; {backbone.advice.silent_result}.")
    return result


def _is_finite(values: Tensor) -> bool:
    return all(end.isfinite() for end in values.aminmax())  # with no copy of a whole song
