"""The choices in building a dataset. Light to import, so that help is quick."""

from dataclasses import dataclass
from pathlib import Path

from ..features.language import LANGUAGE_MODEL
from ..options import LLM_SERVER, OPTIONS
from ..settings import Settings, setting


@dataclass(frozen=True)
class BuildSettings(Settings):
    """Each is the option of `mst dataset build` with the same name."""

    clips: Path | None = setting(None, "the folder of a table's audio and video, if not beside it")
    pictures: Path | None = setting(None, "the pictures' folder, if not the table's or the songs'")
    clip_seconds: float = setting(10.0, "the length that songs are cut to", (1, 600))
    clips_per_song: int = setting(6, "the most clips from one song", (1, 1000))
    keep_vocals: bool = setting(False, "do not remove vocals, and so do without Demucs")
    demucs: Path | None = setting(None, "Demucs's safetensors weights (default: download htdemucs)")
    llm: str | None = setting(
        None, f"the language model, by name or folder (default: {LANGUAGE_MODEL})", metavar="NAME"
    )
    llm_server: str | None = LLM_SERVER.field()
    rewrite: str | None = setting(
        None,
        "what cuts captions into phrases (default: rules, or model with a server)",
        choices=("rules", "model"),
    )
    reclassify: bool = setting(False, "classify captions that state a genre too, as in the paper")
    device: str | None = OPTIONS["device"].field()
