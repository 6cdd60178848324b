"""Styles as CONDITIONING, and the user's own made fit for an edit."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ...mst_core.errors import MSTError
from ...mst_core.features.facts import Facts
from .families import Family

Conditioning = list[list[Any]]  # [tensor, options] for each entry

# These say what the song is, not how it sounds. Were the branches to differ in one, the edit
# would pull towards another song.
_SHARED = ("conditioning_lyrics", "lyrics_strength", "reference_audio_timbre_latents")


class SongFacts(NamedTuple):
    """What every branch is told alike."""

    facts: Facts
    duration_s: float
    lyrics: str
    language: str


def encode(
    clip: Any, family: Family, sentences: Sequence[tuple[str, float]], song: SongFacts
) -> Conditioning:
    """One entry for each of a style's sentences; the host averages them by `strength`."""
    if clip is None:
        raise MSTError(
            "No CLIP arrived; "
            f"connect {family.name}'s text encoder, or both positive and source_positive."
        )
    return [
        [tensor, {**options, "strength": weight}]
        for text, weight in sentences
        for tensor, options in clip.encode_from_tokens_scheduled(_tokens(clip, family, text, song))
    ]


def _tokens(clip: Any, family: Family, text: str, song: SongFacts) -> Any:
    tempo, key, beats = song.facts
    if family.takes_facts:
        facts = {"bpm": tempo and round(tempo), "keyscale": key, "timesignature": beats}
        return clip.tokenize(
            text,
            lyrics=song.lyrics or "[Instrumental]",
            language=song.language if song.lyrics else "unknown",
            duration=min(song.duration_s, family.longest_s),
            generate_audio_codes=False,
            **{name: value for name, value in facts.items() if value},
        )
    if text:
        text = ", ".join(filter(None, [text, f"{tempo:.0f} bpm" if tempo else "", key]))
    text = re.sub(r"([()])", r"\\\1", text)  # the host would read brackets as emphasis
    return clip.tokenize(
        text, **({"lyrics": song.lyrics or "[instrumental]"} if family.is_ace else {})
    )


def zeroed(conditioning: Conditioning) -> Conditioning:
    """The negative that ACE-Step was trained with. An empty prompt is not the same."""
    tensor, options = conditioning[0]
    kept = {name: options[name] for name in _SHARED if name in options}
    if "conditioning_lyrics" in kept:
        kept["conditioning_lyrics"] = torch.zeros_like(kept["conditioning_lyrics"])
    return [[torch.zeros_like(tensor), kept]]


def shared_with(conditioning: Conditioning, leader: Conditioning) -> Conditioning:
    """`conditioning` with the lyrics and reference audio of `leader`."""
    shared = {name: leader[0][1][name] for name in _SHARED if name in leader[0][1]}
    return [[tensor, options | shared] for tensor, options in conditioning]


def placed(conditioning: Conditioning, device: torch.device) -> Conditioning:
    """A copy on `device`, which the host would otherwise make at every evaluation."""

    def moved(options: dict[str, Any]) -> dict[str, Any]:
        lyrics = options.get("conditioning_lyrics")
        return options if lyrics is None else options | {"conditioning_lyrics": lyrics.to(device)}

    return [[tensor.to(device), moved(options)] for tensor, options in conditioning]


def fit_for_editing(
    branches: Mapping[str, Conditioning], family: Family, song: SongFacts
) -> dict[str, Conditioning]:
    """Checked copies, with the source's length, one reference for all and no audio codes."""
    for name, conditioning in branches.items():
        _require_usable(conditioning, "negative" if name == "none" else name, family)
    shared = {"seconds_start": 0, "seconds_total": min(512, math.ceil(song.duration_s))}
    for _, options in (entry for conditioning in branches.values() for entry in conditioning):
        shared |= {name: options[name] for name in _SHARED[2:] if name in options}
    # The codes are a language model's plan of another song, and make an edit collapse.
    return {
        name: [[tensor, options | shared | {"audio_codes": None}] for tensor, options in entries]
        for name, entries in branches.items()
    }


def _require_usable(conditioning: Conditioning, role: str, family: Family) -> None:
    reached = 0.0
    for tensor, options in sorted(conditioning, key=lambda e: e[1].get("start_percent", 0)):
        found = tensor.shape[-1], "conditioning_lyrics" in options, options.get("pooled_output")
        if family.text_width and (
            found[:2] != (family.text_width, family.is_ace) or found[2] is not None
        ):
            raise MSTError(
                f"The {role} conditioning is from a text encoder that does not match; "
                f"connect {family.name}'s."
            )
        if options.get("start_percent", 0) <= reached:
            reached = max(reached, options.get("end_percent", 1))
    if reached < 1:  # the host would give a meaningless velocity there, and no error
        raise MSTError(
            f"The {role} conditioning does not apply after {reached:.0%} of the way; "
            "remove its timestep range."
        )
