"""The pages of an Ogg file (RFC 3533), for what neither libsndfile nor FFmpeg lets us set."""

import os
import struct
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import BinaryIO, NamedTuple

MAGIC = b"OggS"
# The magic, version, flags, granule position, serial number, page number and checksum.
_HEADER = struct.Struct("<4sBBqIII")
_CONTINUED, _FIRST = 1, 2
_FULL = 255  # a packet goes on after a segment of this length
_LARGEST_PAGE = 2**16
_LARGEST_FILE = 500_000_000  # twice an hour of sound at the highest bit rate
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_EMPTY_TAGS = {
    b"\x03vorbis": b"\x03vorbis" + bytes(8) + b"\x01",
    b"OpusTag": b"OpusTags" + bytes(8),
}
_HEADER_PACKETS = (b"\x01vorbis", b"\x05vorbis", b"OpusHea", *_EMPTY_TAGS)


class _Page(NamedTuple):
    flags: int
    granule: int
    serial: int
    number: int
    segments: list[bytes]
    at: int  # where it starts in the file

    def packed(self) -> bytes:
        lengths = bytes([len(self.segments), *map(len, self.segments)])
        page = bytearray(_HEADER.pack(MAGIC, 0, *self[:4], 0) + lengths + b"".join(self.segments))
        # Ogg's checksum is zlib's with every bit order reversed, and with nothing inverted.
        mirrored = zlib.crc32(page.translate(_REVERSED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        page[22:26] = mirrored.to_bytes(4, "big").translate(_REVERSED)
        return bytes(page)


def content_of(file: BinaryIO) -> bytes:
    """The bytes of an Ogg audio file, or none for any other file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return MAGIC + file.read() if size <= _LARGEST_FILE and file.read(4) == MAGIC else b""


def links(content: bytes) -> list[bytes]:
    """The files that were joined end to end to make this one. Each starts with its first pages."""
    pages = pairwise(_pages(content))
    starts = [page.at for before, page in pages if page.flags & ~before.flags & _FIRST]
    return [content[start:end] for start, end in pairwise([0, *starts, len(content)])]


def repacked(content: bytes) -> bytes:
    """A file of one stream, with fresh checksums and a serial number that follows from its sound.

    libsndfile draws that number at random, so the same audio would never give the same file.
    """
    pages, serial = list(_pages(content)), 0
    for page in pages:
        serial = zlib.crc32(b"".join(page.segments), serial)
    return b"".join(page._replace(serial=serial >> 1).packed() for page in pages)


def mend_checksum(file: BinaryIO, changed: int) -> None:
    """Bring up to date the checksum of the page that holds the byte at `changed`."""
    file.seek(0)
    *_, page = (page for page in _pages(file.read(changed + _LARGEST_PAGE)) if page.at <= changed)
    file.seek(page.at)
    file.write(page.packed())


def with_plain_headers(content: bytes) -> bytes:
    """The file with its tags emptied, and without the header packets that taggers have repeated."""
    mended, seen, is_dropped = [], set(), False
    for page in _pages(content):
        is_start, segments = not page.flags & _CONTINUED, []
        flags = page.flags & ~_CONTINUED if is_dropped else page.flags
        for segment in page.segments:
            if is_start:
                kind = segment[:7]
                is_repeat = (page.serial, kind) in seen and not page.flags & _FIRST
                is_dropped = is_repeat or kind in _EMPTY_TAGS
                if kind in _HEADER_PACKETS and not is_repeat:
                    seen.add((page.serial, kind))
                    segments += [_EMPTY_TAGS[kind]] if is_dropped else []
            segments += [] if is_dropped else [segment]
            is_start = len(segment) < _FULL
        if segments:
            mended.append(page._replace(flags=flags, segments=segments).packed())
    return b"".join(mended)


def _pages(content: bytes) -> Iterator[_Page]:
    at = 0
    while 0 <= (at := content.find(MAGIC, at)) < len(content) - _HEADER.size:
        _, _, flags, granule, serial, number, _ = _HEADER.unpack_from(content, at)
        table = at + _HEADER.size + 1
        lengths = content[table : table + content[table - 1]]
        edges = list(accumulate(lengths, initial=table + len(lengths)))
        segments = [content[start:end] for start, end in pairwise(edges)]
        yield _Page(flags, granule, serial, number, segments, at)
        at = edges[-1]
