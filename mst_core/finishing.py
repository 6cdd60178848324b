"""From an edited latent to sound in the source's shape and at its loudness."""

from torch import Tensor

from .audio.conform import conform, fade_out
from .audio.loudness import loudness_lufs, set_loudness
from .audio.memory import trim_heap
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
    """Never silent, and never with samples that are not numbers. Loudness is matched in `heard`.

    What the backbone played is worked on in place, so a long song is in memory only once more.
    """
    if not _is_finite(edited):
        raise MSTError(f"The model gave values that are not numbers; {_NEXT}.")
    original, span = source.audio.waveform, (heard.start, heard.stop)
    if (lufs := source.known_lufs.get(span)) is None:
        lufs = loudness_lufs(Audio(original[:, heard], source.audio.sample_rate))
        source.known_lufs[span] = lufs

    def play(latent: Tensor) -> Played:
        trim_heap(source.audio.duration_s)
        played = backbone.play(latent, source, stems)
        trim_heap(source.audio.duration_s)
        if not _is_finite(played.audio.waveform):
            raise MSTError(f"The decoder gave samples that are not numbers; {_NEXT}.")
        backbone.require_sound(played.audio, source.audio)
        played = played._replace(audio=conform(played.audio, source.audio, played.stems))
        fade_out(played.audio, stems=played.stems)
        set_loudness(played.audio, lufs, heard, played.stems)
        return played

    result = play(edited)
    if strength < backbone.recipe.restore_below:
        # A small edit should leave most of the recording, including what the codec cannot hold.
        share, unedited = 1 - strength / backbone.recipe.restore_below, play(source.latent)
        result.audio.waveform.sub_(unedited.audio.waveform.sub_(original), alpha=share)
        for name, part in result.stems.items():
            part.sub_(unedited.stems.pop(name), alpha=share)
        if stems:
            result.stems["source"] = share * original
        set_loudness(result.audio, lufs, heard, result.stems)
    if not any(result.audio.waveform.aminmax()):
        raise MSTError(f"The result is silent; {backbone.advice.silent_result}.")
    return result


def _is_finite(values: Tensor) -> bool:
    return all(end.isfinite() for end in values.aminmax())  # with no copy of a whole song
