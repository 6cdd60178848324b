"""Turning what was typed into jobs, with every check that needs no decoding."""

import os
from collections import ChainMap
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from ..audio.soundfonts import require_soundfont
from ..audio.video import VIDEO_FORMATS
from ..audio.write import FORMATS
from ..backbones.starter.wishes import require_band
from ..corrections import Corrections
from ..data.item import VIDEOS
from ..data.table import Row, read_rows, read_table
from ..errors import MSTError, bare_name
from ..files import identity, open_input, require_output, require_suffix
from ..options import CORRECTIONS, OPTIONS, PICTURES, parse_option
from ..paths import find_path, find_paths, typed_path
from ..storyboard import parse_time, require_times
from ..types import EditSettings, Style
from ..weights import find_device
from .outputs import Outputs

_INPUTS = ("audio", "style_audio", "vocals", "storyboard", "adapter", "lead_sheet", "soundfont")
_OUTPUTS = ("output", "midi", "stems", "report")
# The required columns, the optional ones, and other names for them.
_STORYBOARD = (
    ("time", ("image", "style")),
    (),
    {"time": ("start", "seconds"), "image": ("picture", "frame"), "style": ("prompt",)},
)


class Shot(NamedTuple):
    """A row of a storyboard."""

    time_s: float
    words: str
    pictures: tuple[Path, ...]


@dataclass(frozen=True)
class Job:
    audio: Path
    outputs: Outputs
    settings: EditSettings
    corrections: Corrections  # all but the lead sheet, which has yet to be read
    options: Mapping[str, Any]
    shots: tuple[Shot, ...]  # none if the storyboard is a video
    inputs: tuple[Path, ...]  # every file that it reads

    @property
    def output(self) -> Path:
        return self.outputs.main


def plan_job(
    typed: Mapping[str, str], folder: Path = Path(), kept: dict[Hashable, Path] | None = None
) -> Job:
    """A job from `audio`, `output` and any `OPTIONS`, as typed. Paths are relative to `folder`.

    In a batch, `kept` holds the inputs of all its jobs by their `identity`.
    """
    for name in ("audio", "output"):
        if not typed.get(name):
            raise MSTError(f"No {name} file was named; give one.")
    corrections = Corrections(**{name: typed[name] for name in CORRECTIONS if name in typed})  # type: ignore[arg-type]
    options = _options(typed, folder) | {name: getattr(corrections, name) for name in CORRECTIONS}
    settings = EditSettings(**{field.name: options[field.name] for field in fields(EditSettings)})
    for name, option in OPTIONS.items():
        option.require(name, options[name])
    _require_style(options)
    shots = _shots(options["storyboard"], options["style"]) if options["storyboard"] else ()
    inputs = [options[name] for name in _INPUTS if isinstance(options[name], Path)]
    inputs += [path for name in PICTURES for path in options[name]]
    inputs += [path for shot in shots for path in shot.pictures]
    for path in inputs:
        open_input(path).close()
    outputs = _outputs(options, ChainMap({identity(path): path for path in inputs}, kept or {}))
    find_device(options["device"])
    if options["soundfont"]:
        require_soundfont(options["soundfont"])
    if isinstance(options["adapter"], Path):
        from ..backbones.adapter.choice import require_adapter_for

        require_adapter_for(options["adapter"], options["backbone"])
    return Job(options["audio"], outputs, settings, corrections, options, shots, tuple(inputs))


def plan_batch(table: Path) -> dict[int, Job | MSTError]:
    """For each line of a table of jobs, the job or what is wrong with it."""
    rows = read_rows(table, required=("audio", "output"), optional=OPTIONS)
    kept = {identity(path): path for row in rows.values() for path in _read_by(row, table.parent)}
    kept[identity(table)] = table
    planned: dict[int, Job | MSTError] = {}
    writers: dict[Hashable, int] = {}
    for line, row in rows.items():
        try:
            if row.fault:
                raise MSTError(f"It {row.fault}")
            job = plan_job(row.cells, table.parent, kept)
            places = {identity(path): path for path in (*job.outputs.named, *job.outputs.unnamed)}
            for place, path in places.items():
                if place in writers:
                    raise MSTError(
                        f"{bare_name(path)} is already the output of line {writers[place]}; "
                        "give each row its own files and folder of stems."
                    )
            writers |= dict.fromkeys(places, line)
            planned[line] = job
        except MSTError as error:
            planned[line] = error
    return planned


def _options(typed: Mapping[str, str], folder: Path) -> dict[str, Any]:
    options = {name: option.default for name, option in OPTIONS.items()}
    options |= dict.fromkeys(PICTURES, ())
    for name, text in typed.items():
        if name in PICTURES:
            options[name] = find_paths(text, folder)
        elif name == "adapter" and text.lower() == "none":
            options[name] = "none"
        elif name in (*_INPUTS, "weights", *_OUTPUTS):
            if not text:  # as from a shell's empty variable; it would mean the folder itself
                raise MSTError(f"{name} is empty; give a path, or leave the option out.")
            options[name] = (typed_path if name in _OUTPUTS else find_path)(text, folder)
        elif name in OPTIONS and name not in CORRECTIONS:
            options[name] = parse_option(name, text)
    return options


def _outputs(options: Mapping[str, Any], kept: Mapping[Hashable, Path]) -> Outputs:
    for name, suffixes in (
        ("output", (*FORMATS, *VIDEO_FORMATS)),
        ("midi", (".mid", ".midi")),
        ("report", (".html", ".htm")),
    ):
        if path := options[name]:
            require_output(path, filter(None, [kept.get(identity(path))]))
            require_suffix(path, suffixes)
    if (stems := options["stems"]) and os.path.isfile(stems):
        raise MSTError(f"{bare_name(stems)} is a file; name a folder for the stems.")
    has_singer = bool(options["keep_vocals"] or options["vocals"])
    named = {name: options[name] for name in ("midi", "stems", "report")}
    outputs = Outputs(options["output"], options["takes"], has_singer, **named, kept=kept)
    outputs.require_free()
    return outputs


def _require_style(options: Mapping[str, Any]) -> None:
    words = Style(options["style"], image_weight=options["image_weight"])
    words = words.with_band(options["band"], options["mix"])
    require_band(words)
    if options["storyboard"]:
        for name in ("morph_to", "image", "style_audio"):
            if options[name]:
                raise MSTError(f"A storyboard names its own styles; leave out {name}.")
    elif not (options["image"] or options["style_audio"]):
        words.require_something()


def _shots(table: Path, words: str) -> tuple[Shot, ...]:
    """A storyboard's rows in the order of time. `words` serve the rows that have none."""
    if table.suffix.lower() in VIDEOS:
        return ()
    shots = []
    for line, row in read_table(table, *_STORYBOARD).items():
        where = f"line {line} of {bare_name(table)}"
        time_s = parse_time(f"The time on {where}", row.get("time", ""))
        pictures = find_paths(row.get("image", ""), table.parent)
        if not (pictures or row.get("style", words).strip()):
            raise MSTError(f"There is neither an image nor a style on {where}; give one.")
        shots.append(Shot(time_s, parse_option("style", row.get("style", words)), pictures))
    require_times(sorted(shot.time_s for shot in shots), len(shots))
    return tuple(sorted(shots))


def _read_by(row: Row, folder: Path) -> Iterator[Path]:
    """Every file that a row may mean to read. Even a bad row's must not be written over."""
    yield from _named_in(row, (*_INPUTS, *PICTURES), folder)
    for table in _named_in(row, ["storyboard"], folder):
        with suppress(MSTError):
            is_table = table.suffix.lower() not in VIDEOS
            for shot in read_rows(table, *_STORYBOARD).values() if is_table else ():
                yield from _named_in(shot, ["image"], table.parent)


def _named_in(row: Row, columns: Iterable[str], folder: Path) -> Iterator[Path]:
    # In a row with too many cells, there is no telling which column each belongs to.
    cells = [*row.cells.values(), *row.extra] if row.fault else map(row.cells.get, columns)
    for cell in filter(None, cells):
        with suppress(MSTError):
            yield from find_paths(cell, folder)
