"""An adapter's file: safetensors, with a format version and its `AdapterLayout` as metadata."""

import json
from pathlib import Path

from ...errors import MSTError, bare_name
from ...types import PICTURE_ENCODERS
from ...weights import damaged, load_built, read_metadata, save_weights
from .network import AdapterLayout, CrossAdapter

_KIND, _VERSION, _NOUN = "cross-adapter", 1, "cross-adapter"
_PLAIN = ("backbone", "weights")  # the other fields are JSON


def save_adapter(adapter: CrossAdapter, path: Path) -> None:
    fields = adapter.layout._asdict().items()
    metadata = {name: value if name in _PLAIN else json.dumps(value) for name, value in fields}
    save_weights(adapter.state_dict(), path, kind=_KIND, version=_VERSION, **metadata)


def read_layout(path: Path) -> AdapterLayout:
    """Read what an adapter was made for, without its weights."""
    if path.is_dir():
        raise MSTError(f"{bare_name(path)} is a folder; name the adapter's .safetensors file.")
    found = read_metadata(path, kind=_KIND, version=_VERSION, noun=_NOUN, maker="mst train adapter")
    try:
        layout = AdapterLayout._make(
            found[name] if name in _PLAIN else json.loads(found[name])
            for name in AdapterLayout._fields
        )
        if layout.encoder not in PICTURE_ENCODERS:
            raise ValueError(layout.encoder)
        if layout.encoders.keys() != layout.feature_widths.keys():
            raise ValueError(layout.feature_widths)
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise damaged(path, _NOUN) from error
    return layout


def load_adapter(path: Path) -> CrossAdapter:
    """Load an adapter onto the CPU, where it stays: it runs once for a picture, not once a step."""
    layout = read_layout(path)
    adapter = load_built(
        lambda: CrossAdapter(layout), path, kind=_KIND, version=_VERSION, noun=_NOUN
    )
    adapter.name = path.name
    return adapter
