"""Stems add up to the mix, and the MIDI file holds what they play."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from note_lags import note_lags_s
from support import noise, quick, shape

from mst_core import Audio, EditSettings, remix, restyle
from mst_core.audio.conform import conform, fade_out
from mst_core.audio.loudness import limit, loudness_lufs, set_loudness
from mst_core.audio.regions import Region
from mst_core.audio.stems import remix_stems
from mst_core.leadsheet import PARTS, Note, Track
from mst_core.midi.write import midi_bytes


def total(stems):
    return sum(stem.waveform for stem in stems.values())


@pytest.fixture(scope="module")
def short(clip):
    return Audio(clip.waveform[:, :110_000], clip.sample_rate)


@quick
@given(
    st.sampled_from([1, 2, 6]),
    st.sampled_from([0.1, 1.0, 6.0]),
    st.sampled_from([(0.0, None), (0.0, 0.6), (0.3, 0.7), (0.5, None)]),
    st.sampled_from([0.0, 0.1, 2.0]),
    st.booleans(),
)
def test_stems_follow_a_mix_through_every_stage(channels, level, span_s, fade, loop):
    song = Audio(level * noise(channels, 8000, 8000).waveform.clamp(-0.15, 0.15), 8000)
    region = Region(song, *span_s, fade, loop)
    like = region.excerpt()
    samples = round(like.duration_s * 11_025)
    stems = {part: noise(2, samples, 11_025, seed).waveform ** 3 for seed, part in enumerate(PARTS)}
    mix = Audio(sum(stems.values()), 11_025)

    def finished(stems):
        sound = fade_out(conform(mix, like, stems), stems=stems)
        set_loudness(sound, loudness_lufs(like), region.changed, stems)
        return region.join(sound, stems).waveform

    result = finished(stems)
    assert torch.equal(result, finished(None))
    torch.testing.assert_close(sum(stems.values()), result, atol=1e-4, rtol=0)
    assert ("source" in stems) == (span_s != (0.0, None))


@pytest.mark.parametrize(
    ("settings", "has_source"),
    [
        (EditSettings(), False),
        (EditSettings(strength=0.25, start=1, end=1.8, fade=0.2), True),
        (EditSettings(strength=0), True),
    ],
)
def test_a_restyles_stems_add_up_to_the_same_mix_as_without_them(settings, has_source, short):
    plain, split = (restyle(short, "rock", settings, stems=asked) for asked in (False, True))
    assert not plain.stems
    assert torch.equal(plain.audio.waveform, split.audio.waveform)
    assert plain.arrangement == split.arrangement
    assert list(split.stems) == [*PARTS, *["source"] * has_source]
    assert {shape(stem) for stem in split.stems.values()} == {shape(short)}
    torch.testing.assert_close(total(split.stems), split.audio.waveform, atol=1e-5, rtol=0)
    if settings.has_region:
        outside = slice(None, round(0.8 * short.sample_rate))
        assert torch.equal(split.stems["source"].waveform[:, outside], short.waveform[:, outside])
        notes = [note for track in split.arrangement.tracks for note in track.notes]
        assert 0.8 <= min(n.start_s for n in notes) < max(n.end_s for n in notes) <= 2.0


def test_a_kept_singer_is_a_stem_of_the_same_remix():
    stems = {part: noise(2, 8000, 8000, seed) for seed, part in enumerate(PARTS)}
    backing, vocals = Audio(total(stems), 8000), Audio(3 * noise(1, 8000, 8000, 9).waveform, 8000)
    mix, parts = remix_stems(vocals, backing, stems)
    assert torch.equal(mix.waveform, limit(remix(vocals, backing).audio, ceiling=1.0).waveform)
    assert torch.equal(total(stems), backing.waveform)
    assert list(parts) == [*PARTS, "vocals"]
    torch.testing.assert_close(total(parts), mix.waveform)


def test_notes_of_a_region_that_wraps_round_a_loop_are_placed_in_the_songs_time():
    region = Region(noise(1, 80_000, 8000), 0.0, 2.0, 1.0, True)  # 9 s to 3 s, heard from -5 s
    held = Note(3.5, 5.5, 60, 1.0, tuple(step / 100 for step in range(100)))
    notes = Note(1, 2, 48, 1.0), held, Note(6, 7, 62, 1.0), Note(8.5, 9, 64, 1.0)
    hits = Note(3.95, 4.05, 36, 1.0), Note(5, 5.1, 38, 1.0)
    tune, drums = region.place([Track("melody", "", 0, notes), Track("drums", "", 0, hits)])
    assert [note[:3] for note in tune.notes] == [(0, 0.5, 60), (1, 2, 62), (9, 10, 60)]
    assert (tune.notes[0].curve, tune.notes[2].curve) == (held.curve[75:], held.curve[25:75])
    assert [note[:3] for note in drums.notes] == [(0, pytest.approx(0.1), 38)]


@pytest.mark.parametrize("settings", [EditSettings(), EditSettings(start=2, fade=0, loop=True)])
def test_another_library_finds_each_midi_note_within_10_ms_of_its_stem(settings, clip):
    result = restyle(clip, "marimba, harpsichord and picked bass with drums", settings, stems=True)
    midi, tuning = midi_bytes(result.arrangement), result.arrangement.sheet.tuning
    lags_s = note_lags_s(midi, result.stems, tuning, settings.start + 0.1)
    assert set(lags_s) == set(PARTS)
    assert max(abs(lag_s) for own in lags_s.values() for lag_s in own) < 0.01
    late = {name: Audio(stem.waveform.roll(882), 44_100) for name, stem in result.stems.items()}
    lags_s = note_lags_s(midi, late, tuning, settings.start + 0.1)  # which the measure would notice
    assert min(lag_s for own in lags_s.values() for lag_s in own) > 0.01
