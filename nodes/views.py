"""The player's files: views kept in ComfyUI's temp folder, and the routes that it needs."""

import asyncio
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import folder_paths
from aiohttp import web

from .. import mst_core
from ..mst_core.cache import audio_digest, digest
from ..mst_core.corrections import Corrections
from ..mst_core.files import write_file
from ..mst_core.types import Audio
from .audio import Clip
from .corrections import pop_corrections, with_own_sheet
from .errors import short_message
from .load import read_clip

_STATIC = Path(__file__).parents[1] / "mst_core" / "report" / "static"
_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows may guess otherwise


def view_id(recordings: Sequence[Audio], *facts: object) -> str:
    """The same for the same content, so that choosing another take does no work again."""
    return digest(facts, [*map(audio_digest, recordings)])


def read_view(name: str) -> dict[str, Any] | None:
    """The index of a view, which is there only if the rest is."""
    from ..mst_core.report.view import INDEX

    index = _folder(name) / INDEX
    return json.loads(index.read_bytes()) if index.is_file() else None


def write_view(name: str, files: Iterable[tuple[str, bytes]]) -> None:
    for file, content in files:
        write_file(_folder(name) / file, content)


def waveform_view(clip: Clip, corrections: Corrections) -> str:
    """The id of a view of one recording alone."""
    from ..mst_core.report.view import view_files

    corrections = with_own_sheet(corrections, clip)
    name = view_id([clip.audio], corrections)
    if not read_view(name):
        write_view(name, view_files(clip.audio, [], corrections=corrections))
    return name


def add_routes() -> None:
    """Does nothing where the nodes are imported without a server."""
    server = getattr(getattr(sys.modules.get("server"), "PromptServer", None), "instance", None)
    if server is not None:
        server.routes.get("/mst/static/{name}")(_static)
        server.routes.post("/mst/waveform")(_waveform)


def _folder(name: str) -> Path:
    return Path(folder_paths.get_temp_directory(), "mst-player", name)


async def _static(request: web.Request) -> web.StreamResponse:
    for file in _STATIC.iterdir():
        if file.name == request.match_info["name"] and file.suffix in _TYPES:
            headers = {"Content-Type": f"{_TYPES[file.suffix]}; charset=utf-8"}
            return web.FileResponse(file, headers=headers | {"Cache-Control": "no-cache"})
    raise web.HTTPNotFound


async def _waveform(request: web.Request) -> web.Response:
    """A view of a loader's file, so that a region can be picked before any run."""

    def make(name: str) -> str:
        typed = {key: value for key, value in request.query.items() if key != "lead_sheet"}
        corrections = pop_corrections(typed)
        return waveform_view(read_clip(name), corrections)

    try:
        name = await asyncio.to_thread(make, request.query.get("file", ""))
    except (mst_core.MSTError, ValueError) as error:  # the latter for a name that no path can hold
        return web.json_response({"error": short_message(error)}, status=400)
    return web.json_response({"view": name})
