"""The starter's parts: what it hears, what it makes of words, and what it plays."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import C_MAJOR_SCALE, DEMO_PICTURE, quick, tones

from mst_core import Audio, EditSettings, MSTError, load_starter, read_picture, restyle
from mst_core.audio.conform import mono
from mst_core.backbones.starter import flow
from mst_core.backbones.starter.backbone import SHIPPED, Starter, load_part, part_path
from mst_core.backbones.starter.latent import by_trait, pack, trait_vector, unpack
from mst_core.backbones.starter.orchestra import Orchestra
from mst_core.backbones.starter.palette import DRUMS, INSTRUMENTS, TRAITS
from mst_core.features.chroma import chromagram
from mst_core.features.rolls import LOW_PITCH, find_notes
from mst_core.sampling.guidance import centred_distance
from mst_core.types import Style
from mst_core.weights import save_weights


@pytest.fixture(scope="module")
def starter():
    return load_starter()


def edited(starter, audio, style, **settings):
    """The sheet that a restyle hands to the decoder."""
    latents = []

    class Watched:
        def __getattr__(self, name):
            return getattr(starter, name)

        def play(self, latent, *rest):
            latents.append(latent)
            return starter.play(latent, *rest)

    restyle(audio, style, EditSettings(**settings), backbone=Watched())
    return unpack(latents[0])


def chosen(sheet):
    return {
        t: TRAITS[t][int(w.argmax())] for t, w in by_trait(sheet.traits[0].mean(dim=-1)).items()
    }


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
    latent = starter.encode(tones(C_MAJOR_SCALE, harmonics=harmonics, decay=4)).latent
    _, onset, role = unpack(latent).notes[0]
    rows, frames = (onset * role > 0).nonzero(as_tuple=True)
    # A tone of few harmonics is taken for an organ, whose lowest sounds an octave under its note.
    assert (rows + LOW_PITCH - torch.tensor(C_MAJOR_SCALE)).unique().tolist() in ([0], [12])
    assert frames.tolist() == pytest.approx(range(0, 200, 25), abs=1)
    torch.testing.assert_close(pack(unpack(latent)), latent)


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


def test_the_probe_predicts_the_chroma_of_what_is_played(starter, clip):
    source = starter.encode(clip)
    played = chromagram(mono(starter.decode(source.latent, source), 22_050))
    (heard,) = starter.listener(source, False, False, None).hear(source.latent)
    predicted = heard.values[:, (torch.arange(played.shape[1]) * 512 / 441).long()]
    right, wrong = (centred_distance(predicted.roll(n, dims=0), played)[0].mean() for n in (0, 1))
    assert right < 0.3 * wrong


def test_chunks_of_the_flow_agree_with_the_whole(starter, demo, monkeypatch):
    source = starter.encode(demo)
    conditions = {"it": starter.condition(Style("reggae"), source)}
    noisy = source.latent.lerp(
        torch.randn(source.latent.shape, generator=torch.Generator().manual_seed(0)), 0.6
    )
    whole = starter.run(source, conditions, lambda velocities: velocities["it"](noisy, 0.6))
    monkeypatch.setattr(flow, "_CHUNK_FRAMES", 128)
    chunked = starter.run(source, conditions, lambda velocities: velocities["it"](noisy, 0.6))
    torch.testing.assert_close(chunked, whole, atol=1e-3, rtol=1e-4)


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


def test_style_changes_the_drums_bass_voicing_and_articulation(starter, demo):
    source = unpack(starter.encode(demo).latent)
    techno, lullaby = (edited(starter, demo, style) for style in ("techno", "a music box lullaby"))

    def strikes(sheet, part):
        return (sheet.played[0, 3 + part] > 0.5).sum()

    def mean_pitch(sheet, part):
        return (sheet.played[0, part] > 0.5).nonzero()[:, 0].float().mean()

    assert (techno.drums[0, list(DRUMS).index("kick")] > 0.3).sum() == pytest.approx(21, abs=2)
    assert lullaby.drums.max() < 0.2
    assert strikes(techno, 2) > 1.5 * strikes(source, 2)
    assert mean_pitch(lullaby, 1) > mean_pitch(source, 1) + 5
    assert (techno.played[0, 0] > 0.5).sum() < 0.7 * source.played[0, 0].sum()


@pytest.mark.parametrize("style", ["piano", "strings", "reggae", "a music box lullaby"])
def test_no_stray_notes_are_played(style, starter, demo):
    def pitch_classes(roll):
        return roll.unflatten(0, (-1, 12)).amax(dim=0)

    heard = pitch_classes(unpack(starter.encode(demo).latent).notes[0, 0])
    allowed = torch.nn.functional.max_pool1d(heard, 51, 1, 25) > 0
    played = pitch_classes(edited(starter, demo, style).played[0, :3].amax(dim=0)) > 0.5
    assert (played & ~allowed).sum() < 0.003 * played.sum()


def test_weights_of_another_version_are_refused(tmp_path):
    save_weights({}, part_path(tmp_path, "band"), kind="starter band", version=2)
    with pytest.raises(MSTError, match="weights of version 1"):
        load_starter(tmp_path)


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
