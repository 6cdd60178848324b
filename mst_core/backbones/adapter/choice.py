"""Which adapter a backbone carries."""

import copy
from functools import lru_cache
from pathlib import Path

from ...errors import MSTError, bare_name
from ...types import AttentionSites, Backbone
from ..loading import abilities_of
from .network import AdapterLayout, CrossAdapter
from .storage import load_adapter, read_layout

SHIPPED = Path(__file__).with_name("weights") / "starter.safetensors"
NO_ADAPTER = "none"


def shipped_adapter(mount: AttentionSites) -> CrossAdapter | None:
    """The shipped adapter, or None if the starter has other weights than it was trained on."""
    if read_layout(SHIPPED).weights != mount.weights:
        return None
    adapter = load_adapter(SHIPPED)
    adapter.is_shipped = True
    return adapter


def with_adapter[Carrier: Backbone](
    backbone: Carrier, adapter: str | Path | CrossAdapter | None
) -> Carrier:
    """A copy of `backbone` that shows pictures to `adapter`. With None it reads them as words."""
    carrier = copy.copy(backbone)
    if adapter is None or adapter == NO_ADAPTER:
        carrier.adapter = None
        return carrier
    if not isinstance(adapter, CrossAdapter):
        path = Path(adapter).expanduser()
        _require_fit(read_layout(path), carrier.mount, str(path))
        adapter = _cached(path.absolute(), path.stat().st_mtime_ns)
    _require_fit(adapter.layout, carrier.mount, adapter.name)
    carrier.adapter = adapter
    return carrier


def require_adapter_for(path: Path, backbone: str) -> None:
    """Refuse the file before the backbone that the option names is loaded."""
    _require_backbone(read_layout(path), abilities_of(backbone).model, str(path))


@lru_cache(maxsize=2)
def _cached(path: Path, written: int) -> CrossAdapter:
    return load_adapter(path)


def _require_backbone(layout: AdapterLayout, backbone: str, name: str) -> None:
    if layout.backbone != backbone:
        raise MSTError(
            f"{bare_name(name)} was trained for {layout.backbone}, but the backbone is {backbone}; "
            "change one."
        )


def _require_fit(layout: AdapterLayout, mount: AttentionSites, name: str) -> None:
    _require_backbone(layout, mount.backbone, name)
    if layout != AdapterLayout.on(mount, layout.encoders, layout.feature_widths, layout.tokens):
        raise MSTError(
            f"{bare_name(name)} is for {layout.backbone} of another size or with other weights; "
            "load those, or retrain."
        )
