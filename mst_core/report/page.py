"""The player as one HTML file, which needs nothing else."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from string import Template

from ..audio.limits import require_audio
from ..corrections import Corrections
from ..files import atomic
from ..metrics.takes import Take
from ..types import Audio
from .view import view_files

_STATIC = Path(__file__).parent / "static"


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
    top, bottom = static_text("page.html").split("$files")
    top = Template(top).substitute(
        title=html.escape(title or "Restyle report"),
        style=static_text("player.css"),
        licence=static_text("wavesurfer.LICENSE"),
    )
    view = view_files(source, takes, files=files, region_s=region_s, corrections=corrections)
    with (
        atomic(Path(path)) as scratch,
        # A file name need not be valid Unicode.
        scratch.open("w", encoding="utf-8", errors="replace") as page,
    ):
        page.write(top)
        for name, content in view:
            page.write(f'<script type="text/plain" id="{name}">{_base64(content)}</script>\n')
        page.write(Template(bottom).substitute(script=_module_url("page.js")))


def _module_url(name: str) -> str:
    """A script as a URL that holds it, and every script that it imports."""
    code = re.sub(
        r'(?<= from ")\./([\w.]+)', lambda found: _module_url(found[1]), static_text(name)
    )
    return f"data:text/javascript;base64,{_base64(code.encode())}"


def static_text(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
