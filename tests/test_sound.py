"""What the band sounds like for notes that are known: its balance, its touch and its room."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pretty_midi
import pyloudnorm
import pytest
import scipy.signal
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import noise, quick
from tiny_soundfont import needs_tinysoundfont, write_soundfont

from mst_core import Audio, MSTError, read_audio, restyle, write_audio
from mst_core.audio.regions import Region
from mst_core.audio.soundfonts import load_soundfont
from mst_core.audio.stems import sung_spans
from mst_core.backbones.loading import abilities_of
from mst_core.backbones.starter import mixing
from mst_core.backbones.starter.backbone import SHIPPED, load_part
from mst_core.backbones.starter.mixing import MixSettings, mix_down
from mst_core.backbones.starter.orchestra import Orchestra, shipped_orchestra
from mst_core.backbones.starter.palette import INSTRUMENTS, KIT, KITS, midi_program, nearest_drum
from mst_core.backbones.starter.sampled import SampledBand
from mst_core.backbones.starter.sounds import Rendition, restruck, sustained
from mst_core.leadsheet import PARTS, Arrangement, LeadSheet, Note, Track
from mst_core.midi.read import read_arrangement
from mst_core.midi.write import midi_bytes

RATE = 44_100
DRY = MixSettings(0.0, 0.0, 0.1, 0.0, 0.0, {})
ROOM = DRY._replace(reverb_s=0.7, reverb_level=0.3)


def track(part, instrument, notes, **more):
    program = KITS[instrument] if part == "drums" else midi_program(instrument)
    return Track(part, instrument, program, tuple(Note(*note) for note in notes), **more)


def band(seconds, lead="flute", chords="piano", bass="electric bass", kit="standard", level=0.7):
    beats = [(n, n / 2) for n in range(round(2 * seconds))]
    triads = [(t, t + 0.45, pitch, 0.7) for _, t in beats for pitch in (55, 60, 64)]
    hits = [(t, t + 0.1, key, 0.8) for n, t in beats for key in (36 + 2 * (n % 2), 42)]
    return [
        track("melody", lead, [(t, t + 0.48, (67, 69, 72)[n % 3], level) for n, t in beats]),
        track("chords", chords, triads),
        track("bass", bass, [(t, t + 0.45, 36, 0.7) for _, t in beats]),
        track("drums", kit, hits),
    ]


def mixed(tracks, seconds, *settings, source=None, orchestra=None, stems=True, tuning=0.0):
    source = source or Audio(torch.ones(1, round(8000 * seconds)), 8000)
    orchestra = orchestra or shipped_orchestra()
    return mix_down(orchestra, tracks, settings or [ROOM], source, tuning, stems)


def dry(track, seconds, tuning=0.0, orchestra=None):
    """The left channel of a track, with no room and no balance."""
    notes = sustained(track.notes, track.pedal)
    player = (orchestra or shipped_orchestra()).player(track._replace(notes=notes), tuning, RATE)
    return Rendition(player, notes, RATE).read(round(seconds * RATE))[0].numpy()


def cut(wave, start_s, end_s):
    return wave[..., round(start_s * RATE) : round(end_s * RATE)]


def db(wave):
    return 10 * np.log10(np.square(np.asarray(wave, float)).mean() + 1e-30)


def lufs(wave):
    return pyloudnorm.Meter(RATE).integrated_loudness(wave.numpy().T)


def band_db(wave, low_hz, high_hz):
    """The share of the power that lies between those."""
    power = np.abs(np.fft.rfft(wave * np.hanning(len(wave)), RATE)) ** 2
    return 10 * np.log10(power[round(low_hz) : round(high_hz)].sum() / power.sum())


def hertz(pitch):
    return 440 * 2 ** ((pitch - 69) / 12)


def pitch_of(wave, pitch):
    """Semitones from `pitch` at each sample, by the phase of the fundamental."""
    edges_hz = [0.75 * hertz(pitch), 1.35 * hertz(pitch)]
    around = scipy.signal.butter(2, edges_hz, "band", fs=RATE, output="sos")
    phase = np.unwrap(np.angle(scipy.signal.hilbert(scipy.signal.sosfiltfilt(around, wave))))
    turns = np.convolve(np.gradient(phase), np.ones(441) / 441, "same") * RATE / (2 * np.pi)
    return 12 * np.log2(turns.clip(min=1) / hertz(pitch))


@pytest.fixture
def sampled(tmp_path):
    def load(**font):
        path = write_soundfont(tmp_path / "tiny.sf2", **font)
        return SampledBand(load_soundfont(path), shipped_orchestra())

    return load


instruments = st.sampled_from(list(INSTRUMENTS))


@settings(quick, max_examples=8)
@given(
    instruments,
    instruments,
    instruments,
    st.sampled_from(list(KITS)),
    st.floats(-1, 1),
    st.sampled_from([0, 3]),
)
def test_any_tune_leads_any_band_and_leaves_it_audible(lead, chords, bass, kit, tone, lead_db):
    tracks = band(6, lead, chords, bass, kit, level=0.4)
    stems = mixed(tracks, 6, ROOM._replace(tone=tone, lead_db=lead_db)).stems
    for start_s in (0, 1.5, 3):
        for measure in (db, lufs):
            tune, *others = (measure(cut(stems[part], start_s, start_s + 3)) for part in PARTS)
            assert tune - lead_db - 12 < min(others) <= max(others) <= tune - lead_db


def test_a_tune_that_grows_soft_is_kept_in_front_by_a_slow_fader():
    tune, *backing = band(24)
    soft = [n._replace(level=0.45) if 13 <= n.start_s < 17 else n for n in tune.notes]
    played = mixed([tune._replace(notes=tuple(soft)), *backing], 24, DRY._replace(follow=0))
    levels = {part: db(cut(played.stems[part], 13.5, 16.5)) for part in PARTS}
    assert max(levels, key=levels.get) == "melody"
    assert levels["chords"] == pytest.approx(db(cut(played.stems["chords"], 1.5, 4.5)), abs=0.5)
    ride_db = 40 * np.log10(
        [a.level / b.level for a, b in zip(played.tracks[0].notes, soft, strict=True)]
    )
    assert np.ptp(ride_db) > 4
    assert np.abs(np.diff(ride_db)).max() < 2  # in half a second


def test_a_double_sits_under_its_part_and_a_lone_shaker_stays_small():
    tune, _, _, drums = band(4)
    double = track("melody", "violin", tune.notes, is_double=True)
    shaker = drums._replace(notes=tuple(n._replace(pitch=70) for n in drums.notes[::2]))
    alone, doubled, shaken = (
        mixed([own], 4, DRY._replace(follow=0)).audio.waveform for own in (tune, double, shaker)
    )
    assert lufs(alone) - lufs(doubled) == pytest.approx(4.5, abs=1)
    assert lufs(shaken) < lufs(alone) - 7


def test_a_parts_gain_is_exact_in_the_stems_and_in_the_midi_file():
    source = Audio(torch.linspace(0.2, 1, 32_000)[None], 8000)
    plain, asked = (
        mixed(band(4), 4, ROOM._replace(gains_db=gains), source=source)
        for gains in ({}, {"drums": -6, "melody": -9})
    )

    def written_db(played):
        data = midi_bytes(Arrangement(LeadSheet(4.0), played.tracks))
        levels = {}
        for one in pretty_midi.PrettyMIDI(io.BytesIO(data)).instruments:
            (volume,) = (change.value for change in one.control_changes if change.number == 7)
            levels[one.name] = 40 * np.log10(volume * np.mean([n.velocity for n in one.notes]))
        return {part: level - levels["bass"] for part, level in levels.items()}

    before, after = written_db(plain), written_db(asked)
    for part, gain_db in zip(PARTS, (-9, 0, 0, -6), strict=True):
        assert db(asked.stems[part]) - db(plain.stems[part]) == pytest.approx(gain_db, abs=1e-3)
        assert after[part] - before[part] == pytest.approx(gain_db, abs=0.5)


def test_the_returned_tracks_replay_at_the_levels_of_the_stems():
    tracks = band(4, lead="harpsichord", chords="electric organ", bass="pipe organ")[:3]
    played = mixed(tracks, 4, DRY, source=Audio(torch.linspace(0.3, 1, 32_000)[None], 8000))
    gaps_db = []
    for own in played.tracks:
        again = mixing.play_arrangement(Arrangement(LeadSheet(4.0), (own,)), 4).waveform
        stem = played.stems[own.part]
        gaps_db += [db(cut(again, t, t + 1)) - db(cut(stem, t, t + 1)) for t in (1, 3)]
    assert np.ptp(gaps_db) < 1


@pytest.mark.parametrize("rate", [22_050, 48_000])
def test_pieces_leave_no_seam_and_stems_change_no_sample(rate, monkeypatch):
    tracks, source = band(11, chords="distorted guitar"), noise(1, 11 * rate + 5, rate)
    tracks[2] = track("bass", "tuba", [(0.3, 6.0, 36, 0.7, (0.0, 0.5))])
    rooms = ROOM, MixSettings(4.95, 0.6, 1.7, 0.5, 2.0, {"bass": 3}), ROOM._replace(start_s=7)
    whole = mixed(tracks, 11, *rooms, source=source)
    assert whole.audio.duration_s == pytest.approx(source.duration_s, abs=1e-4)
    plain = mixed(tracks, 11, *rooms, source=source, stems=False)
    assert torch.equal(plain.audio.waveform, whole.audio.waveform)
    torch.testing.assert_close(sum(whole.stems.values()), whole.audio.waveform)
    monkeypatch.setattr(mixing, "_PIECE_BLOCKS", 50)
    pieces = mixed(tracks, 11, *rooms, source=source)
    assert db(pieces.audio.waveform - whole.audio.waveform) < db(whole.audio.waveform) - 70


def test_the_mix_follows_a_step_in_the_source_but_not_a_breath():
    source = torch.ones(1, 96_000)
    source[:, 20_000:28_000], source[:, 56_000:] = 0, 0.25
    tracks = [track("chords", "clarinet", [(0, 12, 60, 0.7)])]
    wave = mixed(tracks, 12, DRY, source=Audio(source, 8000)).audio.waveform
    loud, breath, soft = (db(cut(wave, t, t + 1)) for t in (1, 2.5, 9))
    assert (loud - breath, loud - soft) == pytest.approx((0, 12), abs=0.7)


def test_a_room_rings_for_its_time_and_a_dark_tone_takes_the_treble():
    click = [track("drums", "standard", [(0.1, 0.2, 75, 1.0)])]
    hall = mixed(click, 2, MixSettings(0, 0, 2.0, 0.5, 0, {}, 0)).audio.waveform
    assert db(cut(hall, 0.6, 0.9)) - db(cut(hall, 1.1, 1.4)) == pytest.approx(15, abs=4)
    saw = [track("melody", "saw synth", [(0, 1, 48, 0.7)])]
    dark, plain = (mixed(saw, 1, DRY._replace(tone=t)).audio.waveform[0].numpy() for t in (-1, 0))
    assert band_db(plain, 5000, 9000) - band_db(dark, 5000, 9000) == pytest.approx(13.5, abs=2.5)


def test_a_drone_is_struck_again_each_minute_and_keeps_its_curve():
    curve = tuple(step / 1000 for step in range(7500))
    notes = restruck([Note(0, 150, 60, 0.7, curve), Note(10, 70, 48, 0.7)])
    assert [note[:3] for note in notes] == [
        (0, 50, 60),
        (10, 70, 48),
        (50, 100, 60),
        (100, 150, 60),
    ]
    assert notes[2].curve == curve[2500:5000]


def test_no_tracks_are_silence():
    assert not mixed([track("melody", "piano", [])], 0.1).audio.waveform.any()


@pytest.mark.parametrize(
    ("part", "name", "pitch"),
    [("melody", "piano", 60), ("melody", "trumpet", 67), ("drums", "standard", 38)],
)
def test_a_harder_note_is_brighter_and_a_repeated_one_differs(part, name, pitch):
    levels = 0.35, 1.0, 0.7, 0.7, 0.7
    own = track(part, name, [(n, n + 0.3, pitch, level) for n, level in enumerate(levels)])
    soft, hard, *again = (note[:13_000] for note in dry(own, 5).reshape(5, -1))
    assert band_db(hard, 3000, 20_000) > band_db(soft, 3000, 20_000) + 4
    assert db(hard) - db(soft) > 18  # as velocity squared
    for before, after in pairwise(one / np.linalg.norm(one) for one in again):
        assert db(after - before) > db(before) - 40
    assert np.array_equal(dry(own, 5), dry(own, 5))


def test_the_pedal_holds_notes_in_the_sound_the_file_and_a_region(tmp_path):
    notes = [(0.0, 0.2, 60, 0.7), (0.5, 0.7, 60, 0.7), (0.6, 0.9, 64, 0.7), (2.0, 2.2, 67, 0.7)]
    own = track("chords", "piano", notes, pedal=((0.1, 1.8), (2.2, 3.0)))
    ends_s = [0.5, 1.8, 1.8, 2.2]
    assert [note.end_s for note in sustained(own.notes, own.pedal)] == ends_s
    held, lifted = dry(own, 2), dry(own._replace(pedal=()), 2)
    assert db(cut(held, 1.4, 1.7)) > max(db(held) - 20, db(cut(lifted, 1.4, 1.7)) + 60)
    (tmp_path / "a.mid").write_bytes(midi_bytes(Arrangement(LeadSheet(3.0), (own,))))
    (read,) = read_arrangement(tmp_path / "a.mid").tracks
    assert [note.end_s for note in read.notes] == pytest.approx(ends_s, abs=0.003)
    region = Region(noise(1, 160_000, 8000), 5.0, 7.0, 0.0, False)  # heard from 1 s
    (placed,) = region.place(
        [track("chords", "piano", [(4.2, 4.4, 60, 1)], pedal=((0, 1), (3, 5), (5.5, 9)))]
    )
    assert placed.pedal == ((5, 6), (6.5, 7))


@pytest.mark.parametrize(
    ("name", "dies"),
    [("electric organ", False), ("french horn", False), ("piano", True), ("electric bass", True)],
)
def test_a_long_note_is_held_or_dies_away_at_every_pitch(name, dies):
    for pitch in range(INSTRUMENTS[name].low + 2, 66, 5):
        wave = shipped_orchestra().note(name, pitch, 0.0, 7.0)
        fall_db = db(cut(wave, 1.5, 2.5)) - db(cut(wave, 6, 7))
        assert fall_db > 6 if dies else abs(fall_db) < 6


def test_a_power_chord_growls_an_octave_down_as_its_notes_played_apart_do_not():
    def low_db(*pitches):
        waves = [
            dry(track("melody", "distorted guitar", [(0, 1, p, 0.8) for p in own]), 1)
            for own in pitches
        ]
        return band_db(sum(waves), 0.95 * hertz(45), 1.05 * hertz(45))

    assert low_db([57, 64]) > low_db([57], [64]) + 12


def test_a_short_soft_guitar_note_is_a_palm_mute_and_chords_are_doubled():
    notes = [(t, t + 0.18, p, level) for t, level in ((0, 0.55), (1, 0.7)) for p in (40, 47)]
    guitar = track("chords", "distorted guitar", notes)
    muted, ringing = (cut(dry(guitar, 2), t + 0.06, t + 0.18) for t in (0, 1))
    assert band_db(muted, 1500, 9000) < band_db(ringing, 1500, 9000) - 5
    left, right = mixed([guitar], 2, DRY).audio.waveform
    assert abs(np.corrcoef(left, right)[0, 1]) < 0.6
    assert db(left) == pytest.approx(db(right), abs=2)


def test_a_closed_hat_chokes_the_open_one_and_a_snare_does_not():
    def after(key):
        hits = [(0, 0.1, 46, 1.0), (0.25, 0.35, key, 0.05)]
        return db(cut(dry(track("drums", "standard", hits), 1), 0.3, 0.6))

    assert after(42) < after(38) - 30


def test_each_drum_has_its_own_voice_and_older_voices_play_the_nearest():
    assert [nearest_drum(drum.key) for drum in KIT.values()] == list(KIT)
    assert [nearest_drum(key) for key in (35, 40, 57, 82)] == ["kick", "snare", "crash", "shaker"]
    hits = {name: shipped_orchestra().hit("jazz", name) for name in KIT}
    assert len({hit[:999].tobytes() for hit in hits.values()}) == len(KIT)
    toms = [np.abs(np.fft.rfft(hits[name], RATE)).argmax() for name in KIT if name.endswith("tom")]
    assert toms == sorted(set(toms))
    ten = {name for name, drum in KIT.items() if not drum.stand_in}  # all that version 0.3.0 fitted
    voices = load_part(SHIPPED, "voices")
    older = Orchestra({key: x for key, x in voices.items() if key.split("/")[1] in ten})
    assert len(ten) == 10
    for name, drum in KIT.items():
        assert np.array_equal(older.hit("jazz", name), hits[drum.stand_in or name])


@pytest.mark.parametrize(
    "lead", ["clarinet", "distorted guitar", pytest.param("", marks=needs_tinysoundfont)]
)
def test_a_slide_into_vibrato_is_heard_at_the_songs_tuning(lead, sampled):
    times_s = np.arange(50) * 0.02
    curve = np.minimum(0, 8 * times_s - 2) + 0.8 * np.sin(2 * np.pi * 5 * times_s) * (times_s > 0.4)
    own = track("melody", lead or "piano", [(0.107, 1.107, 69, 1.0, tuple(curve.tolist()))])
    wave = dry(own, 1.4, -0.3, None if lead else sampled())
    heard = pitch_of(wave, 69)[((0.107 + times_s) * RATE).astype(int)]
    assert heard[3:] == pytest.approx((curve - 0.3)[3:], abs=0.2)


@pytest.mark.parametrize(("lead", "pitch"), [("piano", 108), ("flute", 40), ("tuba", 76)])
def test_a_note_outside_an_instruments_range_sounds_in_its_own_octave(lead, pitch):
    wave = dry(track("melody", lead, [(0.0, 0.5, pitch, 1.0)]), 0.5)
    own, under = (band_db(wave, 0.97 * hertz(p), 1.03 * hertz(p) + 1) for p in (pitch, pitch - 12))
    assert own > max(-25, under + 14)


@needs_tinysoundfont
def test_a_soundfont_plays_the_same_parts_in_balance_on_any_thread(sampled):
    font, tracks = sampled(), band(3, "piano", "piano", "piano")
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: mixed(tracks, 3, DRY, orchestra=font), range(3))
    assert all(torch.equal(first.audio.waveform, one.audio.waveform) for one in others)
    assert first.notes == ()
    assert band_db(cut(first.stems["melody"][0].numpy(), 0.55, 0.95), 430, 450) > -0.1  # a sine
    tune, *backing = (db(first.stems[part]) for part in PARTS)
    assert tune - 8 < min(backing) <= max(backing) < tune


@needs_tinysoundfont
def test_what_a_soundfont_lacks_is_played_by_its_nearest_and_said(sampled):
    font = sampled(presets=[(0, 0, "Grand"), (0, 32, "Upright"), (8, 73, "Flute")], keys=(60, 64))
    played = mixed(band(1, chords="harp"), 1, DRY, orchestra=font)
    assert played.notes == (
        "tiny.sf2 has no harp, so its Grand plays.",
        "tiny.sf2 has no electric bass, so its Upright plays.",
        "tiny.sf2 has no standard kit, so the starter's own plays.",
    )
    assert (
        band_db(cut(played.stems["bass"][0].numpy(), 0, 0.45), 58, 73) > -0.2
    )  # far below its keys
    assert played.stems["drums"].any()


@needs_tinysoundfont
def test_a_filter_that_velocity_opens_is_open(tmp_path):
    def level_db(name, **font):
        font = load_soundfont(write_soundfont(tmp_path / name, **font))
        return db(cut(font.play(font.presets[0], 69, 0.7, RATE, RATE), 0.5, 1))

    # At velocity 90 of 128, the cutoff is three octaves up, on the note itself.
    plain_db = level_db("plain.sf2")
    assert level_db("shut.sf2", opening=0) - plain_db == pytest.approx(-36, abs=1)
    assert level_db("open.sf2", opening=5120) - plain_db == pytest.approx(0, abs=3.5)


@needs_tinysoundfont
@pytest.mark.parametrize("table", [b"phdr", b"pgen", b"inst", b"igen"])
def test_a_soundfont_whose_tables_are_spoilt_is_refused(table, tmp_path):
    content = bytearray(write_soundfont(tmp_path / "a.sf2").read_bytes())
    at = content.index(table) + 8 + {b"phdr": 62, b"pgen": 2, b"inst": 42, b"igen": 10}[table]
    content[at : at + 2] = b"\xee\x07"
    (tmp_path / "a.sf2").write_bytes(content)
    with pytest.raises(MSTError, match=r"a\.sf2 is damaged"):
        load_soundfont(tmp_path / "a.sf2")


@needs_tinysoundfont
def test_the_command_plays_on_a_soundfont(mst, tmp_path, clip):
    write_audio(clip, tmp_path / "in.wav")
    write_soundfont(tmp_path / "my fönt.SF2")
    command = (
        "restyle",
        "in.wav",
        "-o",
        "out.wav",
        "--style",
        "oboe melody",
        "--soundfont",
        "my fönt.SF2",
    )
    status, said, _ = mst(*command)
    assert status == 0
    assert "my fönt.SF2 has no oboe, so its Sine plays." in said
    ours, theirs = restyle(clip, "oboe melody").audio, read_audio(tmp_path / "out.wav")
    assert db(ours.waveform - theirs.waveform) > db(ours.waveform) - 3


def test_a_file_that_is_no_soundfont_is_refused_in_one_sentence(mst, tmp_path, clip):
    whole = write_soundfont(tmp_path / "whole.sf2").read_bytes()
    (tmp_path / "cut.sf2").write_bytes(whole[:5000])
    (tmp_path / "notes.sf2").write_text("a shopping list")
    for name, words in (
        ("cut.sf2", "is damaged or cut short"),
        ("notes.sf2", "is not a soundfont"),
    ):
        status, _, said = mst(
            "restyle", "whole.sf2", "-o", "a.wav", "--style", "pop", "--soundfont", name
        )
        assert (status, said.count("\n")) == (1, 1)
        assert f"{name} {words}" in said
    with pytest.raises(MSTError, match=r"gone\.sf3 does not exist"):
        restyle(clip, "pop", soundfont=tmp_path / "gone.sf3")
    with pytest.raises(MSTError, match="cannot use a soundfont"):
        abilities_of("maa3").require(soundfont=True)


def test_a_singer_is_heard_across_a_breath_but_bleed_and_clicks_are_not():
    backing, voice = noise(2, 96_000, 8000), noise(1, 96_000, 8000, 1).waveform
    gain = torch.full((120,), 0.02)
    gain[10:30], gain[38:50], gain[70], gain[90:] = 1, 0.3, 1, 1
    spans_s = sung_spans(Audio(voice * gain.repeat_interleave(800), 8000), backing)
    np.testing.assert_allclose(spans_s, [(0.7, 5.0), (8.7, 12.0)])
    assert sung_spans(Audio(0.02 * voice, 8000), backing) == []


def test_a_sheet_rests_its_melody_and_keeps_the_notes_in_the_accompaniment():
    tune = tuple(Note(start_s, start_s + 0.9, 60 + start_s, 0.7) for start_s in range(5))
    sheet = LeadSheet(5.0, melody=tune)
    rested = sheet.resting([(1.5, 2.2), (3.05, 4.0)])
    assert [note[:2] for note in rested.melody] == [(0, 0.9), (1, 1.5), (4, 4.9)]
    assert rested.accompaniment == tune[2:4]
    assert replace(rested, melody=tune, accompaniment=()) == sheet == sheet.resting([])


def test_the_melody_rests_under_a_kept_singer_and_plays_before(mst, tmp_path, demo):
    rate, backing = demo.sample_rate, 0.5 * demo.waveform[:, : 8 * demo.sample_rate]
    time_s = torch.arange(8 * rate) / rate
    voice = (0.1 * torch.sin(2 * torch.pi * 311 * time_s) * (time_s > 4)).expand_as(backing)
    write_audio(Audio(backing + voice, rate), tmp_path / "song.wav")
    write_audio(Audio(voice.clone(), rate), tmp_path / "voice.wav")
    options = "--style", "rock", "--vocals", "voice.wav", "--midi", "out.mid"
    assert mst("restyle", "song.wav", "-o", "out.wav", *options)[0] == 0
    tracks = read_arrangement(tmp_path / "out.mid").tracks
    ends_s = {
        part: max(n.end_s for t in tracks if t.part == part for n in t.notes) for part in PARTS[:3]
    }
    assert 2 < ends_s["melody"] <= 4
    assert min(ends_s["chords"], ends_s["bass"]) > 7
