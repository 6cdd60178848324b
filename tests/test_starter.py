"""The starter's parts: what it hears, what it makes of words, and what it plays."""

import shutil

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import C_MAJOR_SCALE, DEMO_PICTURE, quick, tones

from mst_core import Audio, EditSettings, MSTError, load_starter, read_picture, restyle
from mst_core.audio.conform import mono
from mst_core.backbones.starter.backbone import SHIPPED, Starter, load_part, part_path, save_part
from mst_core.backbones.starter.latent import by_trait, pack, trait_vector, unpack
from mst_core.backbones.starter.orchestra import Orchestra
from mst_core.backbones.starter.palette import INSTRUMENTS, TRAITS
from mst_core.features.chroma import chromagram
from mst_core.features.rolls import find_notes
from mst_core.sampling.guidance import centred_distance
from mst_core.types import Style
from mst_core.weights import save_weights


@pytest.fixture(scope="module")
def starter():
    return load_starter()


@quick
@given(st.integers(0, 10**6))
def test_notes_cover_each_held_cell_once(seed):
    held, struck = torch.rand(2, 5, 30, generator=torch.Generator().manual_seed(seed)) < 0.6
    notes = find_notes(held, struck)
    _, row, frame = notes.cells()
    assert torch.equal(torch.stack([row, frame], dim=1), held.nonzero())
    assert not struck[row, frame][frame != notes.start.repeat_interleave(notes.frames)].any()


@pytest.mark.parametrize("harmonics", [1, 4, 12])
def test_the_tune_of_a_scale_is_transcribed_note_for_note(harmonics, starter):
    source = starter.encode(tones(C_MAJOR_SCALE, harmonics=harmonics, decay=4))
    melody = source.song.sheet.melody
    # A tone of few harmonics is taken for an organ, whose lowest sounds an octave under its note.
    assert {note.pitch - own for note, own in zip(melody, C_MAJOR_SCALE, strict=True)} in (
        {0},
        {12},
    )
    assert [note.start_s for note in melody] == pytest.approx([n / 2 for n in range(8)], abs=0.03)
    assert unpack(source.latent).tune.sum() == 8
    torch.testing.assert_close(pack(unpack(source.latent)), source.latent)


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_every_instrument_plays_in_tune_and_starts_without_a_click(instrument):
    orchestra = Orchestra(load_part(SHIPPED, "voices"))
    _, low, high, _ = INSTRUMENTS[instrument]
    for pitch in (45, 64, 81):
        pitch = min(
            range(pitch % 12, 108, 12), key=lambda p: (not low <= p <= high, abs(p - pitch))
        )
        wave = torch.from_numpy(orchestra.note(instrument, pitch, 0.0, 1.0))
        heard = mono(Audio(wave[None], 44_100), 22_050)
        chroma = chromagram(heard).sum(dim=1)
        assert chroma[pitch % 12] > 0.8 * chroma.max()  # an oboe's twelfth is as loud as its note
        assert wave[0].abs() < 0.02 * wave.abs().max()


def test_guidance_estimates_the_chroma_of_what_is_played(starter, clip):
    source = starter.encode(clip)
    played = starter.encode(restyle(clip, "church organ").audio, source.song.sheet)
    estimator = starter.listener(played, False, False, None)
    (estimate,) = estimator.estimate(source.latent)
    right, wrong = (
        centred_distance(estimate.values.roll(n, dims=0), estimator.target.values)[0].mean()
        for n in (0, 1)
    )
    assert right < 0.5 * wrong


@pytest.mark.parametrize(
    ("prompt", "trait", "expected"),
    [
        ("huge pipes filling an abbey", "chords", {"pipe organ"}),
        ("face-melting metal riffage", "groove", {"metal"}),
        ("late-night sax in a smoky bar", "lead", {"saxophone"}),
        ("Ibiza nightclub anthem", "groove", {"dance"}),
        ("a Jamaican sound system", "groove", {"one drop"}),
        ("depressing, joyless piano", "tone", {"dark", "warm"}),
        ("gleeful, merry piano", "tone", {"bright", "brilliant"}),
        ("reggae played on a sitar", "lead", {"sitar"}),
        ("rock without any drums", "groove", {"none"}),
        ("SOLO CELLO!!!", "lead", {"cello"}),
    ],
)
def test_words_that_no_caption_had_are_understood(prompt, trait, expected, starter):
    """The likeliest choice. A seed may draw another, where the words leave room."""
    odds = starter.director(0 * trait_vector({})[None], starter.tokens(prompt))
    assert TRAITS[trait][int(by_trait(odds)[trait].argmax())] in expected


def test_weights_of_a_later_version_are_refused(tmp_path):
    save_weights({}, part_path(tmp_path, "band"), kind="starter band", version=3)
    with pytest.raises(MSTError, match="version 3"):
        load_starter(tmp_path)


def test_a_folder_with_a_band_of_version_1_keeps_its_own_director(tmp_path, starter, clip):
    director = load_part(SHIPPED, "director")
    director["out.bias"][TRAITS["lead"].index("koto")] += 30
    save_part(director, tmp_path, "director")
    shutil.copy(part_path(SHIPPED, "voices"), tmp_path)
    old_band = {"register": torch.zeros(84, 1, 96)}
    save_weights(old_band, part_path(tmp_path, "band"), kind="starter band", version=1)
    result = restyle(clip, "reggae", backbone=load_starter(tmp_path))
    assert "Played as reggae: melody on koto" in str(result)
    assert "the shipped one plays under its director" in str(result)


def test_the_director_is_the_one_that_stored_adapters_name(starter):
    assert starter.mount.weights == "61731537713d4056ee3ed8c5"


def test_a_picture_takes_six_steps_and_words_three(demo):
    clip = Audio(demo.waveform[:, : 2 * demo.sample_rate], demo.sample_rate)

    def steps(style):
        totals = []
        restyle(clip, style, on_step=lambda _, total: totals.append(total))
        return totals[-1] - 2  # encoding and decoding count too

    assert (steps(Style("", read_picture(DEMO_PICTURE))), steps("harp")) == (6, 3)


def test_guidance_works_in_inference_mode_after_an_unguided_restyle(clip):
    """As in ComfyUI, where whatever the first restyle caches is made in that mode."""
    with torch.inference_mode():
        fresh = Starter(SHIPPED, torch.device("cpu"))
        plain, guided = (
            restyle(clip, "hard rock", EditSettings(melody=melody), backbone=fresh).audio.waveform
            for melody in (0, 1)
        )
    assert not torch.equal(plain, guided)
