"""How well the tune of a MIDI file is found, on POP909 (Wang et al., 2020).

    python benchmarks/midi_parts.py POP909-Dataset/POP909

The weights in mst_core/midi were chosen on songs 1 to 450. This measures every fifth of
the later songs, leaving out those whose number ends in 0.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import mido
import numpy as np

from mst_core import read_lead_sheet
from mst_core.metrics.tune import match_tunes, tune_of


def disguised(path: Path, merged: bool) -> mido.MidiFile:
    """Without the tracks' names and, if `merged`, as one track on one channel."""
    midi = mido.MidiFile(path)
    for track in midi.tracks:
        for message in track:
            if message.type == "track_name":
                message.name = ""
            elif merged and not message.is_meta and hasattr(message, "channel"):
                message.channel = 0
    if merged:
        midi.tracks = [mido.merge_tracks(midi.tracks, skip_checks=True)]
    return midi


def main(folder: Path) -> None:
    found = defaultdict(list)
    songs = [song for song in sorted(folder.glob("[0-9]*")) if int(song.name) > 450]
    with tempfile.TemporaryDirectory() as scratch:
        for song in [song for song in songs if not song.name.endswith("0")][::5]:
            true = read_lead_sheet(path := song / f"{song.name}.mid")
            span = 0.0, true.duration_s
            for name, merged in (("tune_names_hidden", False), ("tune_tracks_merged", True)):
                disguised(path, merged).save(copy := Path(scratch, "song.mid"))
                tune = tune_of(read_lead_sheet(copy))
                found[name].append(match_tunes(tune_of(true), tune, span).score(*span).value)
    means = {name: round(float(np.mean(values)), 3) for name, values in found.items()}
    print(json.dumps({"songs": len(found["tune_names_hidden"]), **means}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
