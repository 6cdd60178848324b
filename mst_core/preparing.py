"""What an edit needs before its first step, kept so that another seed or strength reuses it."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from .backbones.starter.backbone import describe_instruments
from .cache import audio_digest
from .corrections import Corrections
from .features.hearing import hear
from .leadsheet import LeadSheet
from .sampling.plan import Plan
from .types import Audio, Backbone, ChromaEstimator, Encoded, Style

# Text encoders and their tokenizers can be neither loaded nor called by two threads at once.
_TEXT_LOCK = threading.Lock()


class _Cache:
    """What has been worked out for one recording on one backbone. Threads may share it."""

    def __init__(self, key: object, encoded: Encoded) -> None:
        self.key, self.encoded, self.description = key, encoded, encoded.description
        self.estimators: dict[tuple[bool, bool], ChromaEstimator] = {}
        self.conditions: Mapping[object, Any] = {}


# Each backbone's latest recording, which is freed when the backbone is.
_latest: WeakKeyDictionary[Backbone, _Cache] = WeakKeyDictionary()


class Prepared:
    """One recording as one backbone takes it. Each part is made when it is first asked for.

    `sheet` is the lead sheet of `audio`, if the backbone uses one.
    """

    def __init__(self, backbone: Backbone, audio: Audio, sheet: LeadSheet | None = None) -> None:
        key = audio_digest(audio), sheet, backbone.adapter, backbone.device
        cache = _latest.get(backbone)
        if cache is None or cache.key != key:
            del cache  # so that two recordings are never in memory together
            forget(backbone)
            cache = _latest[backbone] = _Cache(key, backbone.encode(audio, sheet))
        self._backbone, self._cache = backbone, cache
        # The caller may since have written over the tensor that the cached audio came in.
        self.encoded = replace(cache.encoded, audio=audio)

    def description(self) -> str:
        if not self._cache.description:
            self._cache.description = describe_instruments(self.encoded.audio)
        return self._cache.description

    def conditions(self, styles: Mapping[str, Style]) -> dict[str, Any]:
        """Each style in the backbone's own terms. Only those of the latest edit stay cached."""
        keys = {name: _style_key(style) for name, style in styles.items()}
        known = dict(self._cache.conditions)
        for name, key in keys.items():
            if key not in known:
                with _TEXT_LOCK:
                    known[key] = self._backbone.condition(styles[name], self.encoded)
        self._cache.conditions = {key: known[key] for key in keys.values()}
        return {name: known[key] for name, key in keys.items()}

    def estimator(self, plan: Plan, on_step: Callable[[], None]) -> ChromaEstimator:
        """The form of guidance that `plan` asks for, or the one that must stand in for it."""
        form = plan.is_paper or plan.settings.guidance == "exact", plan.is_paper
        if form not in self._cache.estimators:
            self._cache.estimators[form] = self._backbone.listener(self.encoded, *form, on_step)
        return self._cache.estimators[form]


def lead_sheet(
    backbone: Backbone, song: Audio, corrections: Corrections | None
) -> LeadSheet | None:
    """The lead sheet of a whole song, or None for a backbone that uses none."""
    return hear(song, corrections) if backbone.abilities.corrections else None


def forget(backbone: Backbone) -> None:
    """Free what is kept for `backbone`: one recording, its latent and its conditions."""
    _latest.pop(backbone, None)


def _style_key(style: Style) -> object:
    """Two pictures may read alike, and still look different to an adapter."""
    return style, style.picture and style.picture.look
