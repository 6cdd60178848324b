"""Pictures in files, or inside Qt resource files, where Debian's GCompris keeps its own."""

import io
import re
from pathlib import Path

from PIL import Image

from mst_core.features.picture import open_picture


def archived(path: Path) -> list[bytes]:
    """The WebP files in a Qt resource file, which stores them as they are."""
    data = path.read_bytes()
    return [
        data[found.start() : found.start() + 8 + int.from_bytes(found[1], "little")]
        for found in re.finditer(rb"RIFF(....)WEBP", data, re.DOTALL)
    ]


def open_listed(folder: Path, name: str) -> Image.Image:
    """`name` is a file's, or NAME.rcc#N for the Nth picture in a resource file."""
    file, _, number = name.partition("#")
    if not number:
        return open_picture(folder / file)
    return open_picture(Image.open(io.BytesIO(archived(folder / file)[int(number)])))
