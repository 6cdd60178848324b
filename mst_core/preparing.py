"""What an edit needs before its first step, kept so that another seed or strength reuses it."""

import hashlib
import weakref
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .audio.conform import mono
from .backbones.codec.backbone import CodecBackbone
from .backbones.codec.listening import exact_listener, fast_listener
from .backbones.starter.backbone import describe_instruments
from .features.chroma import CHROMA_RATE_HZ, chromagram
from .features.spectrum import RATE_HZ
from .sampling.plan import Plan
from .types import Audio, Backbone, Frames, Listener, Style

_SLOT = "_prepared"


class Prepared:
    """One recording as one backbone takes it. Each part is made when it is first asked for."""

    def __init__(self, backbone: Backbone, audio: Audio, key: object) -> None:
        self.key, self.encoded = key, backbone.encode(audio)
        self._description = self.encoded.description
        self._listeners: dict[tuple[bool, bool], Listener] = {}
        self._conditions: dict[object, Any] = {}

    def description(self) -> str:
        self._description = self._description or describe_instruments(self.encoded.audio)
        return self._description

    def conditions(self, backbone: Backbone, styles: Mapping[str, Style]) -> dict[str, Any]:
        """Only those of the latest edit are kept."""
        known, self._conditions = self._conditions, {}
        keys = {name: _style_key(style) for name, style in styles.items()}
        for name, key in keys.items():
            if key not in known:
                known[key] = backbone.condition(styles[name], self.encoded)
            self._conditions[key] = known[key]
        return {name: known[key] for name, key in keys.items()}

    def listener(self, backbone: Backbone, plan: Plan, on_step: Callable[[], None]) -> Listener:
        """The form of guidance that `plan` asks for, or the one that must stand in for it."""
        form = plan.is_paper or plan.settings.guidance == "exact", plan.is_paper
        if form not in self._listeners:
            self._listeners[form] = self._listener(backbone, *form, on_step)
        return self._listeners[form]

    def _listener(
        self, backbone: Backbone, is_exact: bool, whole: bool, on_step: Callable[[], None]
    ) -> Listener:
        source = self.encoded
        if isinstance(backbone, CodecBackbone):
            if is_exact:
                return exact_listener(backbone, source, whole=whole)
            return fast_listener(backbone, source, on_step)
        target = Frames(chromagram(mono(source.audio, RATE_HZ), source.tuning), CHROMA_RATE_HZ)
        note = "No gradient passes through this backbone's decoder, so fast guidance was used."
        levels = getattr(backbone, "levels", None)
        return Listener(lambda latent: [backbone.chroma(latent)], target, note * is_exact, levels)


def prepare(backbone: Backbone, audio: Audio) -> Prepared:
    """The backbone carries its latest one, which so goes when the backbone does."""
    samples = hashlib.sha256(audio.waveform.detach().contiguous().numpy().data).digest()
    key = (
        weakref.ref(backbone),  # a copy of a backbone may differ from it in anything
        getattr(backbone, "adapter", None),
        getattr(backbone, "device", None),
        (samples, audio.waveform.shape, audio.sample_rate),
    )
    if getattr(vars(backbone).get(_SLOT), "key", None) != key:
        forget(backbone)
        vars(backbone)[_SLOT] = Prepared(backbone, audio, key)
    prepared: Prepared = vars(backbone)[_SLOT]
    # The caller may since have written over the tensor that it came in.
    prepared.encoded = replace(prepared.encoded, audio=audio)
    return prepared


def forget(backbone: Backbone) -> None:
    """Free what `prepare` keeps: one recording, its latent and its conditions."""
    vars(backbone).pop(_SLOT, None)


def _style_key(style: Style) -> object:
    """Two pictures may read alike, and still look different to an adapter."""
    return style, style.picture and style.picture.look
