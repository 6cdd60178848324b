"""The player as one HTML file, which needs nothing else."""

import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..audio.limits import require_audio
from ..corrections import Corrections
from ..files import atomic
from ..metrics.takes import Take
from ..types import Audio
from .view import view_files

_STATIC = Path(__file__).parent / "static"
_PAGES = Environment(
    loader=FileSystemLoader(_STATIC), autoescape=True, trim_blocks=True, undefined=StrictUndefined
)


def write_report(
    path: str | Path,
    source: Audio,
    takes: Sequence[Take],
    *,
    title: str = "",
    files: Sequence[str] = (),
    region_s: tuple[float, float | None] | None = None,
    corrections: Corrections | None = None,
) -> None:
    """Write a page on which to hear and judge `takes` against `source`, the best take first.

    `files` names each take's file. Give the `region_s` and `corrections` that the restyle had, so
    that the page shows that region's scores and the corrected lead sheet.
    """
    require_audio(source, "The source")
    view = view_files(source, takes, files=files, region_s=region_s, corrections=corrections)
    write_page(
        Path(path),
        "page.html",
        title=title or "Restyle report",
        files=((name, b64encode(content).decode()) for name, content in view),
        script=_module_url("page.js"),
    )


def write_page(path: Path, template: str, **content: Any) -> None:
    """Fill one of the templates in `static`. All text is escaped, and none need be valid Unicode."""
    with atomic(path) as scratch:
        _PAGES.get_template(template).stream(content).dump(str(scratch), "utf-8", "replace")


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _module_url(name: str) -> str:
    """A script as a URL that holds it, and every script that it imports."""
    code = (_STATIC / name).read_text(encoding="utf-8")
    code = re.sub(r'(?<= from ")\./([\w.]+)', lambda found: _module_url(found[1]), code)
    return data_url("text/javascript", code.encode())
