"""Remakes the README's before-and-after clips in docs/clips: python scripts/make_clips.py

Each result is a restyle at the default settings, from the words in `STYLES` alone.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from mst_core import Audio, read_audio, restyle, write_audio
from mst_core.files import DEMO_CLIP

CLIPS = Path(__file__).parents[1] / "docs" / "clips"
STYLES = {
    "piano": {
        "reggae": "reggae with steel drums",
        "metal": "heavy metal",
        "quartet": "string quartet",
    },
    "hum": {
        "jazz": "smoky late-night jazz",
        "bluegrass": "bluegrass with fiddle",
        "synthwave": "synthwave",
    },
}
RATE_HZ = 44_100
EIGHTH_S = 0.28
# The verse of Auld Lang Syne (traditional), as (pitch, eighths): a pickup, then two bars a line.
# fmt: off
AULD_LANG_SYNE = [
    (55, 2),
    (60, 3), (59, 1), (60, 2), (64, 2), (62, 3), (60, 1), (62, 2), (64, 2),
    (60, 3), (60, 1), (64, 2), (67, 2), (69, 6), (69, 2),
    (67, 3), (64, 1), (64, 2), (60, 2), (62, 3), (60, 1), (62, 2), (64, 2),
    (60, 3), (57, 1), (57, 2), (55, 2), (60, 6),
]
# fmt: on


def hum(tune: list[tuple[int, int]]) -> Audio:
    """A synthetic hum, which scoops into each note, wavers on long ones, and is a little off."""
    rng, step_s = np.random.default_rng(0), 0.005
    time_s = np.arange(0, sum(eighths for _, eighths in tune) * EIGHTH_S + 1.3, step_s)
    pitch, level = np.full_like(time_s, tune[0][0]), np.zeros_like(time_s)
    start_s = 0.3
    for note, eighths in tune:
        age_s = time_s - start_s - rng.normal(0, 0.01)
        held = (age_s >= 0) & (age_s < eighths * EIGHTH_S - 0.06)
        age_s, later = age_s.clip(0), age_s >= 0
        vibrato = 0.25 * (2 * age_s - 0.5).clip(0, 1) * np.sin(2 * np.pi * 5.5 * age_s)
        pitch[later] = (note + rng.normal(0, 0.08) - 0.6 * np.exp(-age_s / 0.04) + vibrato)[later]
        level[held] = np.exp(-0.3 * age_s[held])
        start_s += eighths * EIGHTH_S
    samples_s = np.arange(round(time_s[-1] * RATE_HZ)) / RATE_HZ
    pitch, level = (
        np.interp(samples_s, time_s, gaussian_filter1d(row, 3)) for row in (pitch, level)
    )
    phase = 2 * np.pi * np.cumsum(440 * 2 ** ((pitch - 69) / 12)) / RATE_HZ
    wave = 0.2 * level * sum(np.sin(number * phase) / number**2 for number in range(1, 12))
    return Audio(torch.from_numpy(wave).float().repeat(2, 1), RATE_HZ)


if __name__ == "__main__":
    CLIPS.mkdir(exist_ok=True)
    for name, source in {"piano": read_audio(DEMO_CLIP), "hum": hum(AULD_LANG_SYNE)}.items():
        write_audio(source, CLIPS / f"{name}.mp3")
        for label, style in STYLES[name].items():
            result = restyle(source, style)
            write_audio(result.audio, CLIPS / f"{name}-{label}.mp3")
            print(f"{name}-{label}.mp3: {result}")
