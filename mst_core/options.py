"""The options of a restyle. Each has one name and one help text in nodes, CLI and tables."""

import re
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from .errors import MSTError
from .leadsheet import METRES
from .storyboard import parse_time
from .types import CHOICES, DEFAULT_ENCODER, EditSettings, Style


class Option(NamedTuple):
    kind: type
    help: str
    default: Any = None


OPTIONS = {
    "style": Option(str, "how the result should sound: genres, instruments, moods", ""),
    "band": Option(
        str,
        "who plays each part, such as melody=cello, bass=none, drums=brushes (starter only)",
        "",
    ),
    "mix": Option(str, "each part's level in dB, such as melody=+3, drums=-6 (starter only)", ""),
    "image": Option(Path, "a picture whose mood the result should have; several blend"),
    "style_audio": Option(Path, "a recording whose style the result should have"),
    "image_weight": Option(float, "0 is all words, 1 all picture", Style.image_weight),
    "encoder": Option(
        str, f"what looks at the picture: {', '.join(CHOICES['encoder'])}", DEFAULT_ENCODER
    ),
    "clip": Option(str, "another CLIP than SigLIP: an OpenCLIP model's name, or its folder", ""),
    "source": Option(str, "how the input sounds; worked out when left empty", ""),
    "source_image": Option(Path, "a picture of how the input sounds"),
    "strength": Option(
        float, "how much the style changes; 0 returns the input", EditSettings.strength
    ),
    "melody": Option(float, "how firmly the tune is held; 0 is no guidance", EditSettings.melody),
    "seed": Option(int, "the same seed repeats a result", EditSettings.seed),
    "start": Option(float, "where the restyled region begins, in seconds", EditSettings.start),
    "end": Option(float, "where it ends; the end of the audio when left out"),
    "fade": Option(float, "seconds of crossfade either side of the region", EditSettings.fade),
    "morph_to": Option(str, "a second style, reached at the end of the region", ""),
    "storyboard": Option(Path, "a video, or a table of styles over time: time, and image or style"),
    "curve": Option(
        str, f"how one style gives way to the next: {', '.join(CHOICES['curve'])}", "auto"
    ),
    "loop": Option(bool, "make the end lead back into the start without a seam", False),
    "keep_vocals": Option(bool, "keep the singer, parted from the band by Demucs", False),
    "vocals": Option(Path, "keep the singer, given as the song's own vocal stem"),
    "takes": Option(int, "try this many seeds, and rank them with CLAP", 1),
    "report": Option(Path, "an HTML file with a player and the scores"),
    "midi": Option(Path, "a MIDI file of the notes that the result plays (starter only)"),
    "stems": Option(Path, "a folder for one audio file of each part (starter only)"),
    "soundfont": Option(Path, "an SF2 or SF3 file whose samples play the parts (starter only)"),
    "bpm": Option(float, "the song's tempo, if it is misheard; nothing is stretched"),
    "time_signature": Option(str, f"the song's metre, if it is misheard: {', '.join(METRES)}"),
    "downbeat": Option(float, "the time of any bar's first beat, in seconds, if bars are misheard"),
    "progression": Option(
        str, "the song's chords, such as C | G | Am F, repeated from the downbeat or first bar", ""
    ),
    "lead_sheet": Option(
        Path, "an edited MIDI file of what was heard, whose notes, bars and chords are used instead"
    ),
    "backbone": Option(str, f"the model that edits: {', '.join(CHOICES['backbone'])}", "starter"),
    "weights": Option(Path, "a folder of the backbone's weights, in place of the usual ones"),
    "adapter": Option(Path, "a trained cross-adapter for pictures; none reads them as words"),
    "device": Option(str, "cpu, cuda, cuda:1 and so on; a GPU if there is one"),
    "guidance": Option(
        str,
        "fast hears the tune through a probe or the mel, exact through the decoder",
        EditSettings.guidance,
    ),
    "preset": Option(
        str, "paper is the paper's method to the letter, remix ACE-Step's", EditSettings.preset
    ),
    "method": Option(
        str, f"ours, or a baseline: {', '.join(CHOICES['method'])}", EditSettings.method
    ),
    "steps": Option(int, "sampler steps, over the editing window and the tail together"),
    "sigma_max": Option(float, "the noise level at which the editing window opens"),
    "sigma_min": Option(float, "the noise level at which it closes and the tail begins"),
    "cfg": Option(float, "classifier-free guidance; 1 is none, as in our own edit"),
    "noise_draws": Option(int, "noise draws averaged at each step of the window"),
    "melody_rate": Option(float, "the longest guidance step at melody 1"),
    "melody_steps": Option(int, "guidance steps at each sampler step"),
    "gamma": Option(float, "rf-inversion's pull towards noise, going up", EditSettings.gamma),
    "eta": Option(float, "its pull back to the input, going down", EditSettings.eta),
    "held_share": Option(
        float,
        "the share of steps down with that pull, or with rf-edit's swap",
        EditSettings.held_share,
    ),
}

PICTURES = ("image", "source_image")
_YES, _NO = ("yes", "y", "true", "on", "1", "x"), ("no", "n", "false", "off", "0")


def parse_option(name: str, text: str) -> Any:
    """An option's value from the way people type it: 0.5, 0,5 and 50% are one number."""
    kind = OPTIONS[name].kind
    if kind is str:  # as pasted from a web page, or from macOS
        text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    elif kind is not Path:  # which also reads full-width digits
        text = unicodedata.normalize("NFKC", text)
    if name in ("start", "end", "fade", "downbeat"):
        return parse_time(name, text)
    if kind is bool:
        if text.lower() not in (*_YES, *_NO):
            raise MSTError(f"{name} must be yes or no, but it is {text!r}.")
        return text.lower() in _YES
    if kind not in (int, float):
        return kind(text.lower() if name in (*CHOICES, "device") else text)
    try:
        if kind is int:
            return int(re.sub(r"[.,]00?$", "", text))  # a spreadsheet's 7.0; not 7,000
        number = float(text.removesuffix("%").replace(",", "."))
        return number / 100 if text.endswith("%") else number
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise MSTError(f"{name} must be {wanted}, but it is {text!r}.") from None
