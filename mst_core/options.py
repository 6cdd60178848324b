"""The options of a restyle, under the names that nodes, flags and tables share, and their parser."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from .errors import MSTError
from .leadsheet import METRES
from .settings import Option, options_of
from .storyboard import CURVES, parse_time
from .types import DEFAULT_ENCODER, IMAGE_WEIGHT, PICTURE_ENCODERS, EditSettings

MAX_TAKES = 32
_EDIT = options_of(EditSettings)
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
    "image_weight": IMAGE_WEIGHT,
    "encoder": Option(
        str, "the model that reads pictures", DEFAULT_ENCODER, choices=PICTURE_ENCODERS
    ),
    "clip": Option(
        str, "an OpenCLIP model's name or folder, in place of SigLIP", "", metavar="NAME"
    ),
    "source": Option(str, "how the original sounds, in words; worked out when left empty", ""),
    "source_image": Option(Path, "a picture of the original's mood, which is seldom needed"),
    **{name: _EDIT[name] for name in ("strength", "melody", "seed", "start", "end", "fade")},
    "morph_to": Option(str, "a second style, which the first slowly turns into", ""),
    "storyboard": Option(Path, "a video, or a table of styles over time: time, and image or style"),
    "curve": Option(str, "how one style gives way to the next", "auto", choices=CURVES),
    "loop": _EDIT["loop"],
    "keep_vocals": Option(bool, "keep the singer, separated from the band by Demucs", False),
    "vocals": Option(Path, "keep the singer, given as the song's own vocal stem"),
    "takes": Option(int, "make this many versions, ranked best first", 1, (1, MAX_TAKES)),
    "report": Option(Path, "a web page (.html) to write, with a player and the scores"),
    "midi": Option(Path, "a MIDI file to write, of the result's notes (starter only)"),
    "stems": Option(Path, "a folder for one audio file of each part (starter only)"),
    "soundfont": Option(Path, "an SF2 or SF3 file whose samples play the parts (starter only)"),
    "bpm": Option(float, "the song's tempo, if it is misheard; nothing is stretched"),
    "time_signature": Option(str, f"the song's metre, if it is misheard: {', '.join(METRES)}"),
    "downbeat": Option(float, "the time of any bar's first beat, in seconds, if bars are misheard"),
    "progression": Option(
        str, "the song's chords, such as C | G | Am F, repeated from the downbeat or first bar", ""
    ),
    "lead_sheet": Option(
        Path, "a MIDI file from mst describe, in which you corrected the notes, bars or chords"
    ),
    "backbone": Option(str, "the music model", "starter", choices=("starter", "maa3")),
    "weights": Option(Path, "a folder of the music model's weights, in place of the usual ones"),
    "adapter": Option(Path, "a file from mst train adapter; none reads pictures as words"),
    "device": Option(str, "cpu, cuda, cuda:1 and so on; a GPU if there is one"),
    **_EDIT,  # the rest, which few people need
}

# Several other commands take these.
VGGISH = Option(Path, "the weights of VGGish, which the distance FAD needs")
CNN14 = Option(Path, "the weights of PANNs' CNN14 at 16 kHz, which FD, KAD and KL need")
# Our own name, so that a key meant for one provider is never sent to another by accident.
KEY_VARIABLE = "MST_LLM_API_KEY"
LLM_SERVER = Option(
    str, f"the model's OpenAI-compatible server; its key goes in {KEY_VARIABLE}", metavar="URL"
)
CORRECTIONS = ("bpm", "time_signature", "downbeat", "progression")  # those that are typed
PICTURES = ("image", "source_image")
_YES, _NO = ("yes", "y", "true", "on", "1", "x"), ("no", "n", "false", "off", "0")


def parse_option(name: str, text: str, option: Option | None = None) -> Any:
    """An option's value from the way people type it: 0.5, 0,5 and 50% are one number."""
    option = option or OPTIONS[name]
    kind = option.kind
    if option.metavar and kind not in (int, float):
        return kind(text)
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
        return kind(text.lower() if option.choices or name == "device" else text)
    try:
        if kind is int:
            return int(re.sub(r"[.,]00?$", "", text))  # a spreadsheet's 7.0; not 7,000
        number = float(text.removesuffix("%").replace(",", "."))
        return number / 100 if text.endswith("%") else number
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise MSTError(f"{name} must be {wanted}, but it is {text!r}.") from None
