"""A recording, a caption or both as `Music`: descriptors, a feeling, and the motifs that suit it."""

import math
from functools import cache

import torch
from torch import Tensor

from ..audio.conform import mono
from ..audio.limits import require_audio
from ..errors import MSTError
from ..features.clap import embed_excerpts, embed_wordings
from ..features.describe import Description, describe_music
from ..features.excerpts import excerpts
from ..features.rhythm import onset_strength
from ..features.spectrum import RATE_HZ, magnitudes
from ..features.text import embed_sentences
from ..types import Audio
from .catalogue import motifs
from .moods import in_mood, mood_of
from .request import Feel, Music

_EXCERPTS = 4
_SILENT = 1e-4
# Model-labelled wordings for the ends of each scale, as CLAP hears them.
_JOYFUL = ("happy, cheerful music", "joyful, sunny, uplifting music", "sweet, warm, hopeful music",
           "playful, carefree music")  # fmt: skip
_GLOOMY = ("sad, mournful music", "dark, ominous music", "angry, menacing music",
           "tense, frightening music")  # fmt: skip
_WILD = ("energetic music", "fast, loud, intense music", "lively upbeat music",
         "aggressive, furious music")  # fmt: skip
_STILL = ("calm music", "slow, soft, gentle music", "quiet relaxing music", "slow, sad, quiet music")  # fmt: skip
_STATED = {
    "calm": (0.64, 0.12),
    "cheerful": (0.88, 0.66),
    "melancholic": (0.2, 0.16),
    "tense": (0.16, 0.74),
}
_PACES = {"slow": -1, "fast": 1}
_DULL_HZ, _BRILLIANT_HZ = 450, 3600  # the spectral centroids at a brightness of 0 and 1
_MOOD_WEIGHT = 6.0  # of a mood that a caption names, which must win over the opposite one
_UNRELATED = 0.35  # a caption less like every motif than this gives nothing to go on


class NoMusic(MSTError):
    """Silence, noise, a moment of sound, or words that tell nothing."""


def listen(audio: Audio | None = None, caption: str = "") -> Music:
    """Analyse a recording, a caption or both. What holds no music is refused."""
    caption = " ".join(caption.encode(errors="replace").decode().split())
    if audio is None and not caption:
        raise MSTError("There is nothing to paint; give a recording, a caption or both.")
    heard = None if audio is None else describe_music(_without_padding(audio))
    readings, notes = [], []
    if audio is not None and heard and heard.style_prompt:
        readings.append((1.0, *_hear(audio, heard)))
    elif heard and not caption:
        raise NoMusic(
            f"The recording holds {heard.prompt}, so there is nothing to paint; "
            "give a few seconds of music, or describe it in a caption."
        )
    elif heard:
        notes.append(f"The recording holds {heard.prompt}, so only the caption is painted.")
    known = heard if readings else None
    if caption:
        stated = describe_music(caption=caption)
        if reading := _read(caption, stated):
            readings.append((_MOOD_WEIGHT if stated.mood else 1.0, *reading))
            if not stated.style_prompt:
                notes.append(
                    "The caption names no mood, style or instrument; it is read as a scene."
                )
        elif readings:
            notes.append("The caption names no mood, style or scene in English, so it adds little.")
        else:
            raise NoMusic(
                f"The caption {caption[:40]!r} gives nothing to paint; "
                "name the music's mood, style or instruments in English."
            )
        known = describe_music(audio, caption) if known else stated
    assert known is not None
    total = sum(weight for weight, _, _ in readings)
    mean = torch.stack([weight / total * feel for weight, feel, _ in readings]).sum(dim=0)
    fits = torch.stack([fit for _, _, fit in readings]).mean(dim=0)
    feel = in_mood(Feel(*mean.clamp(0, 1).tolist()), known.mood)
    mood = " and ".join(dict.fromkeys(filter(None, [known.mood, mood_of(feel).name])))
    sound = heard.prompt.removeprefix(f"{heard.mood} ") if heard and heard.style_prompt else ""
    return Music(
        "; ".join(filter(None, [mood, caption, sound])),
        feel,
        tuple(fits.tolist()),
        _genre(known, fits),
        known.instruments,
        None if "time_signature" in known.doubtful else known.time_signature,
        tuple(notes),
    )


def _without_padding(audio: Audio) -> Audio:
    """A moment of sound in long silence is still only a moment."""
    require_audio(audio, "The audio")
    wave, moment = audio.waveform, audio.sample_rate // 2
    is_sound = (wave.amax(dim=0) > _SILENT) | (wave.amin(dim=0) < -_SILENT)
    if is_sound.sum() > moment:
        return audio
    start = max(0, min(int(is_sound.byte().argmax()), wave.shape[1] - moment))
    return Audio(wave[:, start : start + moment], audio.sample_rate)


def _genre(known: Description, fits: Tensor) -> str | None:
    """It chooses the medium. A doubtful one gives way to that of the motif that suits best."""
    if "style" not in known.doubtful:
        return known.style
    return describe_music(caption=motifs()[int(fits.argmax())].music).style or known.style


def _hear(audio: Audio, heard: Description) -> tuple[Tensor, Tensor]:
    """The feeling, (3,), and each motif's fit in standard deviations.

    The factors spread Debian's game music over the scales. Loudness plays no part.
    """
    sound = embed_excerpts(audio, _EXCERPTS).mean(dim=0)
    joy, gloom, wild, still = (
        float(sound @ embed_wordings(ends).mean(dim=0))
        for ends in (_JOYFUL, _GLOOMY, _WILD, _STILL)
    )
    waves = [mono(part, RATE_HZ) for part in excerpts(audio, 10, _EXCERPTS)]
    attack_db = float(torch.cat([onset_strength(wave) for wave in waves]).mean().clamp(0.8, 1.8))
    spectrum = torch.cat([magnitudes(wave, 1024) for wave in waves], dim=1).mean(dim=1)
    centroid_hz = float(spectrum @ torch.linspace(0, RATE_HZ / 2, len(spectrum)) / spectrum.sum())
    pace = _PACES.get(heard.pace or "", 0) * heard.agreement["tempo_bpm"]
    feel = [
        0.55 + 2.0 * (joy - gloom) + 0.1 * _mode(heard),
        0.37 + 1.3 * (wild - still) + 0.15 * (attack_db - 1.3) + 0.05 * pace,
        math.log(max(centroid_hz, _DULL_HZ) / _DULL_HZ, _BRILLIANT_HZ / _DULL_HZ),
    ]
    suited = tuple(motif.music for motif in motifs())
    worded = embed_wordings(suited)
    # A wording that is close to all the others is close to all music, and would win too often.
    by_sound = worded @ (sound - 0.5 * worded.mean(dim=0))
    genre = "" if "style" in heard.doubtful else heard.style
    words = embed_sentences([f"{genre} with {' and '.join(heard.instruments)}"])[0]
    fits = _standard(by_sound) + _standard(_by_minilm(suited) @ words)
    return torch.tensor(feel).clamp(0, 1), fits


def _read(caption: str, stated: Description) -> tuple[Tensor, Tensor] | None:
    """What `_hear` returns, from a caption: the mood that it names, or that of similar motifs."""
    words = embed_sentences([caption])[0]
    by_music = _by_minilm(tuple(motif.music for motif in motifs())) @ words
    by_sight = _by_minilm(tuple(motif.shows for motif in motifs())) @ words
    likeness = torch.maximum(by_music, by_sight)
    if not stated.style_prompt and likeness.max() < _UNRELATED:
        return None
    feel = (25 * likeness).softmax(dim=0) @ torch.tensor([motif[:2] for motif in motifs()])
    if stated.mood in _STATED:
        feel = feel.lerp(torch.tensor(_STATED[stated.mood]), 0.55 * stated.agreement["mood"])
    feel += torch.tensor([0.08 * _mode(stated), 0.12 * _PACES.get(stated.pace or "", 0)])
    return torch.cat([feel, feel.mean()[None]]), 4 * _standard(likeness)


def _mode(description: Description) -> float:
    """From -1, surely minor, to 1, surely major."""
    sign = 1 if (description.key or "").endswith("major") else -1
    return sign * description.agreement["key"]


def _standard(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std()


@cache
def _by_minilm(texts: tuple[str, ...]) -> Tensor:
    return embed_sentences(texts)
