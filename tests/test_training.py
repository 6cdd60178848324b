"""Training, at a size that proves the wiring and nothing about quality."""

import importlib.util
import json
import shutil
from pathlib import Path
from random import Random

import pretty_midi
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support import SHARED, needs_shared, quick, tones

from mst_core import MSTError, hear, load_starter, restyle
from mst_core.backbones.starter.latent import by_trait
from mst_core.backbones.starter.lexicon import GENRES, INSTRUMENT_WORDS
from mst_core.backbones.starter.palette import IDIOMS, INSTRUMENTS
from mst_core.backbones.starter.voices import synthesise
from mst_core.features.hearing.networks import SHIPPED, load_transcriber
from mst_core.features.hearing.vocabulary import chord_tones
from mst_core.features.spectrum import magnitudes
from mst_core.training import loop
from mst_core.training.hearing import distil
from mst_core.training.hearing.perform import LINEUPS, perform
from mst_core.training.hearing.scores import read_pieces
from mst_core.training.hearing.song import Part
from mst_core.training.starter import fit_voices, recipe, train_director
from mst_core.training.starter.captions import describe_a_style

SOUNDFONT = Path("/usr/share/sounds/sf2/TimGM6mb.sf2")
needs_soundfont = pytest.mark.skipif(
    not (SOUNDFONT.is_file() and importlib.util.find_spec("tinysoundfont")),
    reason="needs tinysoundfont and Debian's timgm6mb-soundfont",
)


def test_captions_cover_sixteen_genres_and_every_instrument():
    assert len(GENRES) == 16
    assert {e.traits[part][0] for e in INSTRUMENT_WORDS for part in ("lead", "chords")} == set(
        INSTRUMENTS
    )
    for seed in range(500):
        caption, choices = describe_a_style(Random(seed))
        assert caption.strip()
        assert choices["idiom"][0] in IDIOMS
        assert all(
            odds.sum() == pytest.approx(1)
            for odds in by_trait(train_director.trait_odds(choices)).values()
        )


@needs_shared
def test_no_training_caption_is_one_of_the_judges_prompts():
    prompts = set(json.loads((SHARED / "judge" / "cases.json").read_text())["prompts"].values())
    count = recipe.STEPS["director"] * train_director.CAPTIONS_PER_STEP
    assert not prompts & {describe_a_style(Random(seed))[0].lower() for seed in range(count)}


def test_a_fitted_voice_has_the_spectrum_and_decay_of_its_note():
    note = tones([57], note_s=3, rate=44_100, harmonics=6, decay=2).waveform[0]
    played = synthesise(fit_voices.fit_note(note, 57), 3)[: len(note)]
    before, after = (magnitudes(wave / wave.norm(), 4096, 2048) for wave in (note, played))
    assert (before - after).norm() < 0.1 * before.norm()


def test_training_resumes_where_it_was_stopped(tmp_path, monkeypatch):
    def fit(name, stop_at=None):
        def losses(step):
            starts.append(step)
            for count in range(step, 30):
                if count == stop_at:
                    raise KeyboardInterrupt
                yield {"error": (model(torch.ones(2)) - count).square().sum()}

        torch.manual_seed(0)
        model = torch.nn.Linear(2, 1)
        loop.train(model, losses, loop.Run(tmp_path / name, 30, torch.device("cpu")), 0.1)
        return model.weight

    starts = []
    monkeypatch.setattr(loop, "_CHECKPOINT_EVERY_S", -1)
    with pytest.raises(KeyboardInterrupt):
        fit("stopped.pt", stop_at=12)
    assert torch.equal(fit("stopped.pt"), fit("whole.pt"))
    assert starts == [0, 12, 0]


@needs_soundfont
def test_the_train_command_makes_weights_that_load_and_does_not_redo_them(
    mst, tmp_path, clip, monkeypatch
):
    monkeypatch.setattr(fit_voices, "_SEMITONES_APART", 60)
    command = (
        "train",
        "starter",
        "-o",
        "mine",
        "--soundfont",
        SOUNDFONT,
        "--scale",
        0.0001,
        "--device",
        "cpu",
    )
    assert mst(*command)[0] == 0
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "mine").glob("*.safetensors")}
    assert {path.stem for path in written} == {"band", "director", "idioms", "voices"}
    mine, shipped = (
        restyle(clip, "jazz", backbone=load_starter(folder)).audio.waveform
        for folder in (tmp_path / "mine", None)
    )
    assert mine.shape == shipped.shape
    assert not torch.equal(mine, shipped)
    assert mst(*command)[0] == 0
    assert written == {path: path.stat().st_mtime_ns for path in written}


def score_file(path, metre=3):
    """Twelve bars at 100 bpm: a tune over C and G, a bass, and a kick on every bar line."""
    midi = pretty_midi.PrettyMIDI(initial_tempo=100)
    midi.time_signature_changes.append(pretty_midi.TimeSignature(metre, 4, 0))
    tracks = [("Melody", 73, False), ("keys", 0, False), ("low", 33, False), ("kit", 0, True)]
    tune, keys, bass, kit = midi.instruments = [
        pretty_midi.Instrument(p, d, n) for n, p, d in tracks
    ]
    for beat in range(12 * metre + 1):
        root, span_s = (60, 55)[beat // metre % 2], (0.6 * beat, 0.6 * beat + 0.55)
        tune.notes.append(pretty_midi.Note(90, root + (12, 16, 19)[beat % 3], *span_s))
        keys.notes += [pretty_midi.Note(70, root + step, *span_s) for step in (0, 4, 7)]
        if beat % metre == 0:
            bass.notes.append(pretty_midi.Note(90, root - 24, *span_s))
            kit.notes.append(pretty_midi.Note(100, 36, *span_s))
    path.parent.mkdir(exist_ok=True)
    midi.write(str(path))
    return path


def test_a_score_is_read_with_its_bars_chords_and_tune(tmp_path):
    (piece,) = read_pieces(score_file(tmp_path / "waltz.mid"))
    assert (piece.metre, piece.bpm, piece.programs[Part.LEAD]) == ("3/4", pytest.approx(100), 73)
    assert piece.chords.tolist() == [0, 0, 0, 7, 7, 7] * 6
    assert piece.notes[piece.notes[:, 5] == Part.LEAD, 0] == pytest.approx(range(36), abs=0.01)


@quick
@given(seed=st.integers(0, 10**6), lineup=st.sampled_from(list(LINEUPS)), metre=st.integers(2, 4))
def test_a_performance_keeps_its_labels_through_every_change(tmp_path_factory, seed, lineup, metre):
    (piece,) = read_pieces(score_file(tmp_path_factory.mktemp("scores") / "a.mid", metre))
    song = perform(piece._replace(is_band=False, programs={}), Random(seed), 6, lineup)
    tune = [note for note in song.notes if note.part == Part.LEAD]
    assert len(tune) >= 2
    for note in tune:  # each is written on a beat, and is a tone of its chord
        beat = min(song.beats, key=lambda beat: abs(beat.time_s - note.start_s))
        assert abs(beat.time_s - note.start_s) < 0.12
        assert note.pitch % 12 in chord_tones(beat.chord)


@needs_soundfont
def test_the_hearing_trains_from_a_folder_of_scores_and_is_then_used(
    mst, tmp_path, clip, monkeypatch
):
    score_file(tmp_path / "scores" / "waltz.mid")
    (tmp_path / "scores" / "broken.mid").write_bytes(b"MThd")
    flags = "-o", "mine", "--soundfont", SOUNDFONT, "--scale", 0.0005, "--device", "cpu"
    assert mst("train", "hearing", "scores", *flags)[0] == 0
    shipped = hear(clip)
    for name in ("transcriber", "follower", "tracker"):
        mine, ours = (load_file(at / f"{name}.safetensors") for at in (tmp_path / "mine", SHIPPED))
        assert not all(torch.equal(mine[key], ours[key]) for key in ours)
    monkeypatch.setenv("MST_HEARING", str(tmp_path / "mine"))
    assert hear(clip).tempo_bpm == pytest.approx(shipped.tempo_bpm, abs=1)
    monkeypatch.setenv("MST_HEARING", str(tmp_path / "scores"))
    with pytest.raises(MSTError, match=r"transcriber\.safetensors"):
        hear(clip)
    assert "holds no score" in mst("train", "hearing", "mine", *flags)[2]


@needs_soundfont
def test_a_student_of_the_transcriber_is_smaller_and_hears_the_same_tempo(
    mst, tmp_path, clip, monkeypatch
):
    layout = (*distil.STUDENT[:3], (4, 2, 88), *distil.STUDENT[4:])
    monkeypatch.setattr(distil, "STUDENT", layout)
    monkeypatch.setattr(distil, "_PRUNING_CLIPS", 2)
    shutil.copytree(SHIPPED, tmp_path / "mine", ignore=shutil.ignore_patterns("transcriber.*"))
    flags = "-o", "mine", "--soundfont", SOUNDFONT, "--scale", 0.0005, "--device", "cpu"
    assert "transcriber.safetensors" in mst("train", "hearing", "--teacher", "mine", *flags)[2]
    assert mst("train", "hearing", "--teacher", SHIPPED, *flags)[0] == 0
    assert load_transcriber(tmp_path / "mine").blocks[3].out.in_features == 88
    shipped = hear(clip)
    monkeypatch.setenv("MST_HEARING", str(tmp_path / "mine"))
    assert hear(clip).tempo_bpm == pytest.approx(shipped.tempo_bpm, abs=1)
