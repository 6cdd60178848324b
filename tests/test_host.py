"""The host backbone on ComfyUI's real classes, tiny and random. It proves wiring, never quality."""

import copy
import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
from support import lufs, seeded, shape, with_gap
from tiny_maa3 import write_tiny_maa3
from torch.nn import functional

FAMILIES = ["ace", "ace15", "stable"]
each_family = pytest.mark.parametrize("family", FAMILIES)
on_ace15 = pytest.mark.parametrize("family", ["ace15"])
on_ace = pytest.mark.parametrize("family", ["ace"])
on_stable = pytest.mark.parametrize("family", ["stable"])


@pytest.fixture(scope="module")
def core(plugin):
    return plugin("mst_core")


@pytest.fixture(scope="module")
def tiny(plugin):
    module = import_module("tiny_host")
    return SimpleNamespace(**vars(module) | {"parts": cache(module.tiny_parts)})


@pytest.fixture(scope="module")
def host(plugin):
    """The host's own nodes and modules, by name."""
    modules = ("nodes", "comfy_extras.nodes_ace", "comfy_extras.nodes_model_advanced")
    found = {k: v for name in modules for k, v in vars(import_module(name)).items()}
    return SimpleNamespace(**found)


@pytest.fixture(autouse=True)
def _as_nodes_run():
    with torch.inference_mode():
        yield


@pytest.fixture
def parts(tiny, family):
    if family not in tiny.FAMILIES:
        pytest.skip("needs ComfyUI 0.12.3 or later for ACE-Step 1.5")
    return tiny.parts(family)


@pytest.fixture
def build(plugin, parts):
    kind = plugin("nodes.host.backbone").HostBackbone
    return lambda **changes: kind(**vars(parts) | {"variant": "base"} | changes)


@pytest.fixture(scope="module")
def song(core, demo):
    return core.Audio(demo.waveform[:, :60_001].clone(), demo.sample_rate)


@pytest.fixture
def edit(core, song):
    def run(backbone, audio=song, on_step=None, **settings):
        settings = core.EditSettings(**{"steps": 4, "melody": 0} | settings)
        return core.restyle(
            audio, "metal", settings, source="piano", backbone=backbone, on_step=on_step
        )

    return run


def text(parts, words, **options):
    options = {"lyrics": "la", "generate_audio_codes": False} | options
    return parts.clip.encode_from_tokens_scheduled(parts.clip.tokenize(words, **options))


def changed(conditioning, **options):
    return [[tensor, old | options] for tensor, old in conditioning]


def velocity_of(core, backbone, song, name="target", style="metal", sigma=0.6):
    source = backbone.encode(song)
    styles = {"source": core.Style("piano"), "target": core.Style(style), "none": core.Style()}
    x = torch.randn(source.latent.shape, generator=seeded())
    return backbone.run(source, styles, lambda v: v[name](x, sigma))


def plain_sample(host, parts, latent, model=None):
    positive, negative = text(parts, "jazz"), text(parts, "noise")
    sample = host.common_ksampler(
        model or parts.model, 3, 3, 2.0, "euler", "simple", positive, negative, {"samples": latent}
    )
    return parts.vae.decode(sample[0]["samples"])


# Velocities


@each_family
@pytest.mark.parametrize("own_sigmas", [False, True])
def test_with_the_window_closed_the_tail_is_the_hosts_euler_sampler(
    own_sigmas, family, parts, build, host, core, plugin, song
):
    samplers, sampling = host.comfy.samplers, parts.model.get_model_object("model_sampling")
    scheduler = "karras" if own_sigmas else "exponential" if family == "stable" else "simple"
    sigmas = samplers.calculate_sigmas(sampling, scheduler, 10)
    start = float(sigmas[4] / (1 + sigmas[4]) if family == "stable" else sigmas[4])
    positive = changed(text(parts, "metal"), seconds_total=2)
    negative = changed(text(parts, "a hum"), seconds_total=2)
    backbone = build().bringing(
        {"target": positive, "none": negative}, sigmas if own_sigmas else None, None
    )
    cfg = 3 if family == "stable" else 1  # the host has no APG like ACE-Step's to compare with
    settings = core.EditSettings(steps=10, sigma_max=start, sigma_min=start, cfg=cfg, seed=7)
    plan, source = (
        plugin("mst_core.sampling.plan").Plan(backbone.recipe, settings),
        backbone.encode(song),
    )
    styles = dict.fromkeys(("source", "target", "none"), core.Style("piano"))
    edit_latent = plugin("mst_core.sampling.edit").edit_latent
    ours = backbone.run(source, styles, lambda v: edit_latent(plan, source, v, None))

    noise = torch.randn(ours.shape, generator=seeded(7))
    euler = samplers.sampler_object("euler")
    theirs = host.comfy.sample.sample_custom(
        parts.model,
        noise,
        cfg,
        euler,
        sigmas[4:],
        positive,
        negative,
        source.latent,
        disable_pbar=True,
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4 * float(theirs.abs().max()), rtol=0)
    assert (ours - source.latent).norm() > 0.01 * ours.norm()


@each_family
def test_each_model_has_its_makers_defaults(family, build):
    recipe = build().recipe
    expected = {"ace": (60, 15, True), "ace15": (60, 7, True), "stable": (50, 4.98, False)}
    assert (recipe.steps, recipe.cfg, recipe.apg) == expected[family]
    grid = recipe.grid(4)
    if family == "stable":
        assert (grid[0], grid[-2]) == pytest.approx((500 / 501, 0.03 / 1.03))
    else:
        assert grid == pytest.approx([1, 0.9, 0.75, 0.5, 0])


@on_ace15
def test_turbo_is_read_from_the_files_name_and_never_guessed(parts, build, core):
    def named(name):
        model = parts.model.clone()
        model.cached_patcher_init = (None, (name, {}))
        recipe = build(model=model, variant="auto").recipe
        return recipe.steps, recipe.cfg

    assert named("base/ace_step_1.5_Turbo_aio.safetensors") == (8, 1)
    assert named("turbo/acestep_v1.5_xl_sft_bf16.safetensors") == (60, 7)
    with pytest.raises(core.MSTError, match="choose one in variant"):
        named("mine.safetensors")


@pytest.mark.parametrize("family", ["ace", "ace15"])
def test_the_right_shift_node_moves_the_schedule_and_the_wrong_one_is_named(
    family, parts, build, host, core
):
    nodes = {"ModelSamplingSD3": 1000, "ModelSamplingAuraFlow": 1.0}
    right, wrong = list(nodes) if family == "ace" else list(nodes)[::-1]
    models = {n: host.ModelSamplingSD3().patch(parts.model, 7, m)[0] for n, m in nodes.items()}
    assert build(model=models[right]).recipe.grid(2) == pytest.approx([1, 7 / 8, 0])
    with pytest.raises(core.MSTError, match=f"use {right}"):
        build(model=models[wrong])


@on_stable
def test_a_flow_model_of_an_unknown_class_is_edited(tiny, parts, build, host, edit, core, song):
    model = tiny.tiny_model("stable")
    model.model.__class__ = type("Newer", (type(model.model),), {})
    backbone = build(model=host.ModelSamplingSD3().patch(model, 2)[0])
    assert backbone.recipe.grid(2) == pytest.approx([1, 2 / 3, 0])
    assert shape(edit(backbone).audio) == shape(song)
    with pytest.raises(core.MSTError, match="rf-edit cannot reach"):
        edit(backbone, method="rf-edit")


@each_family
def test_more_strength_moves_further_and_a_deaf_model_is_reported(build, edit):
    moved = [edit(build(), strength=strength).moved for strength in (0.1, 0.3, 0.85)]
    assert 0 < moved[0] < moved[1] < moved[2]
    assert "hears little between" in str(edit(with_gap(build(), 0.001)))


@each_family
def test_a_lora_reaches_the_edit(parts, build, core, song):
    patched = parts.model.clone()
    name, weight = next(
        item for item in parts.model.model_state_dict().items()
        if "cross_attn" in item[0] and item[1].ndim == 2
    )  # fmt: skip
    assert patched.add_patches({name: (torch.randn(weight.shape, generator=seeded()),)})
    before, with_lora, after = (
        velocity_of(core, build(model=model), song) for model in (parts.model, patched, parts.model)
    )
    assert not torch.equal(before, with_lora)
    assert torch.equal(before, after)


@on_ace
def test_the_hosts_cfg_patches_are_left_out_and_the_report_says_so(parts, build, edit):
    apg = import_module("comfy_extras.nodes_apg").APG.execute(parts.model, 1.0, 5.0, 0.5)[0]
    plain, patched = edit(build()), edit(build(model=apg))
    assert torch.equal(plain.audio.waveform, patched.audio.waveform)
    assert "CFG patches" in str(patched)
    assert "CFG patches" not in str(plain)


@pytest.mark.parametrize(
    ("family", "variant", "most"),
    [("ace", "base", 40), ("ace15", "sft", 40), ("ace15", "turbo", 10), ("stable", "base", 40)],
)
def test_the_default_edit_is_cheap_and_turbo_keeps_to_its_own_timesteps(
    variant, most, parts, build, edit, monkeypatch
):
    sigmas, apply = [], parts.model.model.apply_model
    monkeypatch.setattr(
        parts.model.model, "apply_model", lambda x, t, **o: sigmas.extend(t) or apply(x, t, **o)
    )
    result = edit(build(variant=variant), steps=None)
    assert most - 3 < result.evaluations == len(sigmas) <= most
    if variant == "turbo":  # of the eight in ACE-Step 1.5's own table for shift 3
        assert torch.tensor(sigmas).unique().tolist() == pytest.approx([0.3, 9 / 14, 0.75, 0.9, 1])


# Baselines


@each_family
def test_each_baseline_gives_a_sound_of_its_own(build, edit, song):
    backbone = build()
    methods = [{"method": name} for name in ("sdedit", "inversion", "rf-inversion", "rf-edit")]
    results = [
        edit(backbone, **{"steps": 2, "cfg": 2, "held_share": 0.5} | method).audio
        for method in (*methods, {"method": "rf-edit", "held_share": 0})
    ]
    assert all(shape(result) == shape(song) for result in results)
    assert len({float(result.waveform.sum()) for result in results}) == 5


@each_family
@pytest.mark.parametrize("words", ["jazz", "jazz and a great many more words " * 30])
def test_a_tap_gets_one_row_of_the_later_blocks_values_however_entries_are_batched(
    words, family, parts, build, core, song
):
    own = {"source": text(parts, "piano"), "target": text(parts, "rock") + text(parts, words)}
    backbone, seen = build().bringing(own, None, None), []
    source = backbone.encode(song)

    def loop(v):
        def at(name, tap):
            with backbone.tapping(tap):
                return v[name](source.latent, 0.6)

        plain = v["target"](source.latent, 0.6)
        assert torch.equal(at("target", lambda *both: seen.append(both) or both[1]), plain)
        assert not torch.allclose(at("target", lambda _, values: 0 * values), plain, atol=1e-3)
        with pytest.raises(ZeroDivisionError):
            at("source", lambda *_: 1 / 0)
        assert torch.equal(v["target"](source.latent, 0.6), plain)
        return plain

    backbone.run(source, dict.fromkeys(own, core.Style("x")), loop)
    ((name, values),) = seen
    width = {"ace": 32, "ace15": 16, "stable": 64}[family]
    assert (name, len(values), values.shape[-1]) == ("block 1", 1, width)
    assert not any(layer._forward_hooks for layer in parts.model.model.modules())


# Conditioning


@each_family
def test_lyrics_pass_through_and_length_tempo_and_key_come_from_the_source(
    family, parts, build, core, demo, monkeypatch
):
    asked, tokenize = [], parts.clip.tokenize
    monkeypatch.setattr(
        parts.clip, "tokenize", lambda words, **o: asked.append((words, o)) or tokenize(words, **o)
    )
    backbone = build(lyrics="" if family == "stable" else "sing (along)")
    source = backbone.encode(core.Audio(demo.waveform, demo.sample_rate))
    branches = backbone._branches({"target": core.Style("jazz (live)")}, source.song)
    (words, options), key = asked[0], source.song.facts.key
    assert source.song.facts.tempo_bpm == pytest.approx(107.1, abs=1.5)
    assert options.get("lyrics") == (None if family == "stable" else "sing (along)")
    if family == "ace15":
        told = {
            "bpm": 107,
            "keyscale": key,
            "duration": demo.duration_s,
            "generate_audio_codes": False,
        }
        assert told.items() <= options.items()
    else:
        assert words == rf"jazz \(live\), 107 bpm, {key}"
    assert branches["target"][0][1]["seconds_total"] == 12


@each_family
def test_the_model_is_told_the_users_corrections_and_refuses_those_that_it_cannot_use(
    family, parts, build, core, clip, monkeypatch
):
    asked, tokenize = [], parts.clip.tokenize
    monkeypatch.setattr(
        parts.clip, "tokenize", lambda words, **o: asked.append((words, o)) or tokenize(words, **o)
    )

    def restyle(stems=False, **corrections):
        settings = core.EditSettings(steps=2, melody=0)
        given = {"corrections": core.Corrections(**corrections), "stems": stems}
        return core.restyle(clip, "metal", settings, source="piano", backbone=build(), **given)

    result = restyle(bpm=214, time_signature="3/4" if family == "ace15" else None)
    words, options = asked[0]
    told = options["bpm"] if family == "ace15" else int(re.search(r"(\d+) bpm", words)[1])
    assert told == pytest.approx(214, abs=4)
    assert options.get("timesignature") == (3 if family == "ace15" else None)
    assert result.arrangement is None
    with pytest.raises(core.MSTError, match="cannot use progression; leave that out"):
        restyle(bpm=90, progression="C | G")
    with pytest.raises(core.MSTError, match="gives no stems"):
        restyle(stems=True)


@on_stable
def test_threads_get_the_results_of_running_in_turn(build, edit):
    backbone = build()

    def job(method):
        with torch.inference_mode():
            return edit(backbone, method=method, steps=2, held_share=1).audio.waveform

    methods = ["rf-edit", "flowedit"] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(job, methods))
    assert all(map(torch.equal, together, [job(method) for method in methods[:2]] * 2))


@pytest.mark.parametrize("family", ["ace", "ace15"])
def test_the_negative_is_the_zeroed_one_and_not_an_empty_prompt(parts, build, host, core, song):
    positive = text(parts, "metal")

    def negative(**own):
        return velocity_of(
            core, build().bringing({"target": positive, **own}, None, None), song, "none"
        )

    assert torch.equal(negative(), negative(none=host.ConditioningZeroOut().zero_out(positive)[0]))
    assert not torch.allclose(negative(), negative(none=text(parts, "")))


@pytest.mark.parametrize("family", ["ace", "ace15"])
def test_the_source_sings_the_lyrics_of_your_own_conditioning(parts, build, core, song):
    positive = text(parts, "metal", lyrics="some other words")
    backbone = build().bringing({"target": positive}, None, None)
    styles = dict.fromkeys(("source", "target"), core.Style("piano"))
    source = backbone._branches(styles, backbone.encode(song).song)["source"]
    assert source[0][1]["conditioning_lyrics"] is positive[0][1]["conditioning_lyrics"]


@on_ace15
def test_audio_codes_are_stripped_from_every_branch_and_inputs_are_left_alone(parts, build, edit):
    clean = {name: text(parts, name) for name in ("source", "target", "none")}
    coded = {name: changed(value, audio_codes=[[5, 9, 2] * 3]) for name, value in clean.items()}
    backbones = [build().bringing(own, None, None) for own in (clean, coded)]
    results = [edit(backbone, cfg=2).audio.waveform for backbone in backbones]
    assert torch.equal(*results)
    assert coded["none"][0][1]["audio_codes"] == [[5, 9, 2] * 3]


@on_ace15
def test_reference_audio_reaches_all_branches_so_that_it_cannot_be_the_edit(parts, build, edit):
    reference = [torch.randn(1, 64, 38, generator=seeded())]
    same = text(parts, "piano")
    own = {"source": same, "target": changed(same, reference_audio_timbre_latents=reference)}
    assert edit(build().bringing(own, None, None)).moved == 0


@each_family
def test_entries_of_one_shape_are_averaged_without_leaking_into_each_other(
    parts, build, core, song
):
    first, second = text(parts, "jazz"), text(parts, "jazz")
    second[0][0] = second[0][0].flip(-1)
    one, other, both = (
        velocity_of(core, build().bringing({"target": target}, None, None), song)
        for target in (first, second, first + second)
    )
    torch.testing.assert_close(both, (one + other) / 2, atol=1e-4, rtol=1e-4)


@on_stable
def test_a_timestep_range_must_be_covered(parts, build, core, edit):
    early = changed(text(parts, "metal"), start_percent=0.0, end_percent=0.5)
    late = changed(text(parts, "metal"), start_percent=0.5, end_percent=1.0)
    with pytest.raises(core.MSTError, match="target conditioning does not apply after 50%"):
        edit(build().bringing({"target": early}, None, None))
    joined, whole = (
        edit(build().bringing({"target": target}, None, None)).audio.waveform
        for target in (late + early, text(parts, "metal"))
    )
    torch.testing.assert_close(joined, whole, atol=1e-3, rtol=0)


@each_family
def test_a_song_longer_than_the_models_window_is_edited_in_windows(build, edit, song):
    backbone = build()
    backbone.recipe = type(backbone.recipe)(**vars(backbone.recipe) | {"window_frames": 10})
    assert shape(edit(backbone, steps=2).audio) == shape(song)


@each_family
def test_regions_loops_and_morphs_reach_the_model(build, edit, core, song):
    plain, looped, region = (
        edit(build(), steps=2, **job).audio.waveform
        for job in ({}, {"loop": True}, {"start": 0.8, "fade": 0.1})
    )
    story, settings = (
        core.Storyboard([core.Style("metal"), core.Style("jazz")]),
        core.EditSettings(steps=2, melody=0),
    )
    morph = core.restyle(song, story, settings, source="piano", backbone=build()).audio.waveform
    assert len({float(wave.sum()) for wave in (plain, looped, region, morph)}) == 4
    assert torch.equal(region[:, :30_000], song.waveform[:, :30_000])


# Audio in and out


@each_family
@pytest.mark.parametrize(
    ("channels", "rate", "samples"), [(1, 8000, 801), (2, 48_000, 50_001), (6, 44_100, 44_100)]
)
def test_any_audio_comes_back_in_shape_and_as_loud(
    channels, rate, samples, build, edit, core, demo
):
    source = core.Audio(demo.waveform[[0, 1] * 3][:channels, 9000 : 9000 + samples], rate)
    result = edit(build(), source, steps=2).audio
    assert shape(result) == shape(source)
    if channels == 2:
        assert lufs(result) == pytest.approx(lufs(source), abs=1)


@each_family
def test_the_start_is_never_cropped_and_the_decoders_level_is_kept(parts, build, song, monkeypatch):
    given, encode = [], parts.vae.encode
    monkeypatch.setattr(parts.vae, "encode", lambda wave: given.append(wave) or encode(wave))
    backbone = build()
    same_rate = type(song)(song.waveform, backbone.codec.sample_rate)
    source = backbone.encode(same_rate)
    assert torch.equal(parts.vae.vae_encode_crop_pixels(given[0])[0, :60_001].T, song.waveform)
    assert torch.equal(
        backbone.decode(source.latent, source).waveform, parts.vae.decode(source.latent)[0].T
    )


@on_ace
def test_a_faint_recording_is_edited_like_a_less_faint_one(build, edit, core, song):
    faint, fainter = (
        edit(build(), core.Audio(gain * song.waveform, 44_100), steps=2).audio.waveform / gain
        for gain in (1 / 16, 1 / 1024)
    )
    assert (faint - fainter).norm() < 0.05 * faint.norm()


@each_family
def test_a_seed_repeats_and_the_global_generator_is_left_alone(build, edit):
    state = torch.get_rng_state()
    first, again, other = (edit(build(), seed=seed, steps=2).audio.waveform for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


@on_stable
def test_long_audio_is_encoded_in_pieces_that_agree_with_the_whole(parts, build, core, monkeypatch):
    stage, lengths, encode = parts.vae.first_stage_model, [], parts.vae.encode
    monkeypatch.setattr(stage.bottleneck, "encode", lambda both: both[:, :64])  # the mean alone
    wave = 0.1 * torch.randn(2, 700 * 2048, generator=seeded())
    whole = encode(wave.T[None])
    monkeypatch.setattr(parts.vae, "encode", lambda w: lengths.append(w.shape[1]) or encode(w))
    pieces = build().encode(core.Audio(wave, 44_100)).latent
    torch.testing.assert_close(pieces, whole, atol=1e-4, rtol=1e-4)
    assert len(lengths) == 2


@each_family
@pytest.mark.parametrize(("strength", "melody"), [(0.01, 1), (1, 0.01), (1, 1)])
def test_each_sliders_ends_give_audio_as_loud_as_the_source(strength, melody, build, edit, song):
    result = edit(build(), steps=2, strength=strength, melody=melody, guidance="exact").audio
    assert lufs(result) == pytest.approx(lufs(song), abs=1)
    assert result.waveform.abs().max() < 1


@on_ace
def test_it_says_that_singing_needs_lyrics(build, edit):
    assert "give them to keep any singing" in str(edit(build(), steps=2))
    assert "singing" not in str(edit(build(lyrics="la la"), steps=2))


@on_stable
def test_long_audio_is_decoded_in_pieces_that_agree_with_the_whole(parts, build, song, monkeypatch):
    latent = torch.randn(1, 64, 700, generator=seeded())
    whole, lengths, decode = parts.vae.decode(latent)[0].T, [], parts.vae.decode
    monkeypatch.setattr(parts.vae, "decode", lambda z: lengths.append(z.shape[-1]) or decode(z))
    pieces = build().decode(latent, SimpleNamespace(lead=0)).waveform
    torch.testing.assert_close(pieces, whole, atol=1e-4, rtol=1e-4)
    assert len(lengths) == 2


@each_family
def test_your_own_latent_is_put_back_where_the_host_cropped_it_and_its_mask_holds(
    parts, build, core, plugin, song
):
    codec = build().codec
    audio = core.Audio(song.waveform, codec.sample_rate)
    samples = parts.vae.encode(song.waveform.T[None])
    mask = (torch.arange(100) >= 50).float().expand(1, 1, 8, 100)
    backbone = build().bringing({}, None, {"samples": samples, "noise_mask": mask})
    source = backbone.encode(audio)
    assert source.lead == 60_001 % codec.hop // 2 > 0
    assert torch.equal(
        backbone.decode(samples, source).waveform[:, source.lead :], codec.decode(samples)
    )

    plan = plugin("mst_core.sampling.plan").Plan(backbone.recipe, core.EditSettings(steps=4, cfg=1))
    styles = {"source": core.Style("piano"), "target": core.Style("metal")}
    edit_latent = plugin("mst_core.sampling.edit").edit_latent
    change = backbone.run(source, styles, lambda v: edit_latent(plan, source, v, None)) - samples
    assert not change[..., :6].any()
    assert change[..., -6:].all()


@each_family
@pytest.mark.parametrize(
    ("model_type", "vae_type"),
    [
        ("bfloat16", "float16"),
        ("float16", "bfloat16"),
        ("float32", "bfloat16"),
        ("float16", "float32"),
    ],
)
def test_half_precision_works_in_any_mix(
    model_type, vae_type, family, tiny, build, edit, core, song
):
    short = core.Audio(song.waveform[:, :20_000], song.sample_rate)
    model, vae = (
        tiny.tiny_model(family, getattr(torch, model_type)),
        tiny.tiny_vae(family, getattr(torch, vae_type)),
    )
    half = build(model=model, vae=vae)
    plain, guided = (edit(half, short, steps=2, melody=m, guidance="exact").audio for m in (0, 1))
    assert shape(guided) == shape(short)
    assert not torch.equal(plain.waveform, guided.waveform)
    exact = velocity_of(core, build(), short)
    assert (velocity_of(core, half, short) - exact).norm() < 0.05 * exact.norm()


# Gradients


@each_family
def test_gradients_pass_through_the_hosts_own_decoder_loaded_in_inference_mode(
    parts, build, plugin, song
):
    backbone, guidance = build(), plugin("mst_core.sampling.guidance")
    source = backbone.encode(song)
    assert next(parts.vae.first_stage_model.parameters()).is_inference()
    with torch.inference_mode(False):
        rendered = backbone.codec.render(source.latent.clone())
    torch.testing.assert_close(rendered, backbone.codec.decode(source.latent), atol=1e-4, rtol=1e-4)

    estimator = plugin("mst_core.backbones.codec.estimators").exact_estimator(backbone, source)
    gradient, (loss, _) = guidance.chroma_gradient(estimator, source.latent)
    step = 1e-3 * source.latent.norm() * gradient / gradient.norm()
    assert guidance.chroma_gradient(estimator, source.latent - step)[1][0] < loss


@on_stable
def test_exact_guidance_works_after_another_model_was_let_go(tiny, build, host, song):
    backbone, gone = build(), tiny.tiny_model("stable")
    latent = backbone.encode(song).latent
    host.comfy.model_management.load_models_gpu([gone])
    network = gone.model  # which outlives its patcher, as when the host caches a clone's parent
    del gone
    gc.collect()
    assert None in host.comfy.model_management.loaded_models(only_currently_used=True)
    with torch.inference_mode(False):
        assert backbone.chroma(latent.clone()).values.any()
    del network


@pytest.fixture
def asked_bytes(host, monkeypatch):
    """The spare memory that the host is asked for, each time that it loads models."""
    management, asked = host.comfy.model_management, []
    load = management.load_models_gpu

    def noting(models, memory_required=0, **options):
        asked.append(memory_required)
        load(models, memory_required, **options)

    monkeypatch.setattr(management, "load_models_gpu", noting)
    return asked


@on_stable
def test_guidance_asks_for_the_memory_of_what_it_decodes_at_once(build, core, song, asked_bytes):
    backbone = build()
    source = backbone.encode(core.Audio(song.waveform.repeat(1, 5), song.sample_rate))
    most = []
    for whole in (False, True):
        asked_bytes.clear()
        with torch.inference_mode(False):
            hear = backbone.listener(source, True, whole, None).estimate
            next(iter(hear(source.latent.clone().requires_grad_())))
        most.append(max(asked_bytes))
    # Full-size decoders keep up to 1.15 GB a second.
    assert 1.15e9 * 1.9 < most[0] < 4e9
    assert most[1] > 1.15e9 * source.audio.duration_s > 7e9


def test_make_an_audio_3_asks_for_the_memory_that_exact_guidance_takes(maa3, song, asked_bytes):
    backbone = maa3()
    source = backbone.encode(song)
    for whole in (False, True):
        backbone.listener(source, True, whole, None).estimate(source.latent)
    assert asked_bytes == pytest.approx([4.4e9, 17e9], rel=0.01)


def _out_of_memory(wave):
    raise torch.OutOfMemoryError("Allocation on device")


@on_stable
@pytest.mark.parametrize(
    "settings",
    [{"guidance": "exact"}, {"preset": "paper"}, {"guidance": "exact", "method": "sdedit"}],
)
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (_out_of_memory, "ran out of memory"),
        (lambda wave: torch.empty(2**60, dtype=torch.uint8), "ran out of memory"),
        (torch.Tensor.detach, "no gradient passes"),
    ],
)
def test_guidance_that_cannot_run_gives_way_and_the_edit_is_kept(
    fault, reason, settings, build, edit
):
    backbone, calls = build(), []
    render = backbone.codec.render
    backbone.codec.render = lambda z: calls.append(1) or fault(render(z))
    result = edit(backbone, melody=0.6, **settings)
    assert re.search(f"left out from step 1 on, as (it )?{reason}", str(result))
    assert len(calls) == 1
    assert torch.equal(result.audio.waveform, edit(backbone, **settings).audio.waveform)


@on_stable
def test_any_other_error_in_guidance_is_raised(build, edit):
    backbone = build()
    backbone.codec.render = lambda z: z @ z
    with pytest.raises(RuntimeError, match="size"):
        edit(backbone, melody=1, guidance="exact")


@on_stable
def test_guidance_never_reads_a_decoders_weights_from_dynamic_vram(tiny, build, song):
    backbone = build(vae=(vae := tiny.tiny_vae("stable")))
    latent = backbone.encode(song).latent
    decoded = backbone.codec.decode(latent)
    for layer in vae.first_stage_model.modules():
        layer._v = "the layer's place in the host's memory"
        layer.register_forward_pre_hook(
            lambda own, _: pytest.fail("_v") if "_v" in vars(own) else None
        )
    with torch.inference_mode(False):
        rendered = backbone.codec.render(latent.clone().requires_grad_())
    torch.testing.assert_close(rendered, decoded, atol=1e-4, rtol=1e-4)


@pytest.fixture
def stable_audio_3(tiny, build, host):
    """A backbone from the file `name`. The hosts that we run lack Stable Audio 3's own classes.

    So these are Stable Audio Open's, changed where the newer ones differ: a flow at shift 2, and a
    VAE that pads to an even number of frames, and decodes with noise and at last under `no_grad`.
    """

    def make(name, variant="auto"):
        model, vae = tiny.tiny_model("stable"), tiny.tiny_vae("stable")
        model.model.__class__ = type("StableAudio3", (type(model.model),), {})
        model = host.ModelSamplingSD3().patch(model, 2)[0]
        model.cached_patcher_init = (None, (f"/models/{name}.safetensors",))

        class Newer(type(vae.first_stage_model)):
            def encode(self, wave):
                return super().encode(functional.pad(wave, (0, -wave.shape[-1] % 8192)))[..., ::2]

            def decode(self, latent):
                latent = functional.pad(latent, (0, latent.shape[-1] % 2))
                noisy = latent + 1e-3 * torch.randn_like(latent)
                wave = super().decode(noisy.repeat_interleave(2, dim=-1))
                with torch.no_grad():
                    return wave.flatten().clone().view_as(wave)

        vae.first_stage_model.__class__ = Newer
        vae.downscale_ratio = vae.upscale_ratio = 4096
        return build(model=model, vae=vae, variant=variant)

    return make


@on_stable
def test_stable_audio_3_has_its_own_recipes(stable_audio_3, core):
    names = ("medium", "medium_base", "small_music")
    recipes = [stable_audio_3(f"stable_audio_3_{name}").recipe for name in names]
    assert [(recipe.steps, recipe.cfg) for recipe in recipes] == [(8, 1), (50, 7), (8, 1)]
    assert [round(r.window_frames * 4096 / 44_100) for r in recipes] == [380, 380, 120]
    with pytest.raises(core.MSTError, match="whether this Stable Audio 3 is base"):
        stable_audio_3("mine")
    assert stable_audio_3("mine", "turbo").recipe.steps == 8


@on_stable
def test_stable_audio_3_is_guided_through_its_decoder_and_a_seed_repeats(
    stable_audio_3, edit, song
):
    backbone, guided = stable_audio_3("stable_audio_3_medium"), {"melody": 1, "guidance": "exact"}
    assert backbone.codec.encode(torch.ones(2, 3 * 4096)).shape[-1] == 3
    plain, first, again = (edit(backbone, steps=2, **s) for s in ({}, guided, guided))
    assert "left out" not in str(first)
    assert shape(first.audio) == shape(song)
    assert torch.equal(first.audio.waveform, again.audio.waveform)
    assert not torch.equal(first.audio.waveform, plain.audio.waveform)


@on_stable
def test_the_papers_guidance_refuses_a_song_before_it_runs_out_of_memory(build, edit, core, demo):
    with pytest.raises(core.MSTError, match="at most 30 s, not 35"):
        edit(build(), core.Audio(demo.waveform.repeat(1, 3), 44_100), preset="paper", melody=1)


@on_stable
def test_exact_guidance_decodes_short_windows_however_long_the_song(build, edit, core, demo):
    backbone, lengths = build(), []
    render = backbone.codec.render
    backbone.codec.render = lambda z: lengths.append(z.shape[-1]) or render(z)
    edit(backbone, core.Audio(demo.waveform, demo.sample_rate), steps=2, melody=1, guidance="exact")
    assert max(lengths) < 3 * backbone.frame_rate_hz
    assert not backbone.codec._decoder


@on_ace
def test_ace_steps_mel_is_the_one_its_vocoder_plays_and_stands_in_for_a_poor_probe(
    parts, build, edit, plugin, song, monkeypatch
):
    backbone, vocoder = build(), parts.vae.first_stage_model.vocoder
    codec, latent, heard = backbone.codec, backbone.encode(song).latent, []
    bank = vocoder.mel_transform.mel_scale.fb.T
    torch.testing.assert_close(torch.tensor(codec.mel_scale.filters()), bank, atol=1e-5, rtol=1e-3)
    poor = SimpleNamespace(accuracy=0.5)
    monkeypatch.setattr(
        plugin("mst_core.backbones.codec.estimators"), "load_probe", lambda *_: poor
    )
    with vocoder.backbone.register_forward_pre_hook(lambda _, mel: heard.append(*mel)):
        codec.decode(latent)
        torch.testing.assert_close(codec.magnitudes(latent), heard[0].clamp(max=9).exp())
        plain, guided = (edit(backbone, steps=2, melody=melody) for melody in (0, 1))
    assert len(heard) == 3  # once for each result, and never for guidance
    assert not torch.equal(plain.audio.waveform, guided.audio.waveform)
    assert "exact" not in str(guided)
    assert not codec._decoder


# Running again


@each_family
def test_an_edit_leaves_what_is_kept_for_the_next_as_it_was(build, edit):
    backbone, guided = build(), {"steps": 2, "melody": 1, "guidance": "exact"}
    edit(backbone, steps=2, seed=5, strength=1, cfg=2)
    assert torch.equal(*(edit(one, **guided).audio.waveform for one in (backbone, build())))


@on_ace
def test_your_own_inputs_give_the_same_copy_until_they_change(parts, build):
    backbone, words, samples = build(), text(parts, "jazz"), torch.ones(2, 8, 16, 9)

    def bring(words=words, sigma=0.5, rows=1):
        return backbone.bringing(
            {"target": words}, torch.tensor([sigma, 0]), {"samples": samples[:rows]}
        )

    for change in ({"words": text(parts, "rock")}, {"sigma": 0.4}, {"rows": 2}):
        assert bring() is bring() is not bring(**change)
    assert bring() is not backbone.bringing({"target": words}, None, None) is not bring()


@on_ace
@pytest.mark.parametrize("guidance", ["fast", "exact"])
def test_a_dropped_backbone_is_freed_at_once_with_all_that_it_kept(guidance, build, edit):
    backbone = build()
    backbone.fits_probe = False
    own = backbone.bringing({}, torch.tensor([0.5, 0]), None)
    edit(backbone, steps=2)
    edit(own, melody=1, guidance=guidance)
    alive = [weakref.ref(part) for part in (backbone, own, backbone.codec)]
    gc.disable()
    try:
        del backbone, own
        assert [part() for part in alive] == [None] * 3
    finally:
        gc.enable()


@pytest.fixture
def maa3(plugin, tmp_path, monkeypatch):
    """Runs the node that loads Make-An-Audio 3."""
    load, folder = plugin("nodes.load"), write_tiny_maa3(tmp_path)
    monkeypatch.setattr(load.folders, "model_path", lambda _: folder)
    return lambda: load.LoadMakeAnAudio3.execute("tiny")[0]


def test_make_an_audio_3_is_freed_with_its_nodes_output(maa3, plugin, host, edit):
    backbone = plugin("nodes.load").ready(maa3())
    edit(backbone, steps=2, melody=1, guidance="exact")
    alive = [weakref.ref(network) for network in (backbone.dit, backbone.codec)]
    del backbone
    gc.collect()
    assert [network() for network in alive] == [None, None]
    loaded = host.comfy.model_management.current_loaded_models
    assert not [one for one in loaded if type(one.real_model()) is torch.nn.ModuleList]


def test_the_host_holds_make_an_audio_3_and_a_rerun_does_not_encode_again(maa3, plugin, edit):
    load, backbone, encodes = plugin("nodes.load"), maa3(), []
    with backbone.codec.vae.encoder.register_forward_hook(lambda *_: encodes.append(1)):
        first, other = (edit(load.ready(backbone), melody=1, seed=seed) for seed in (0, 1))
    assert len(encodes) == 1
    assert not torch.equal(first.audio.waveform, other.audio.waveform)


def test_the_default_starter_and_a_cached_images_reading_are_the_same_on_a_rerun(
    plugin, core, monkeypatch
):
    ready, read_image = plugin("nodes.load").ready, plugin("nodes.sockets").read_image
    assert ready(None) is ready(None)
    monkeypatch.setitem(vars(core), "read_picture", lambda *_: torch.zeros(1))
    image = torch.rand(1, 4, 4, 3, generator=seeded())
    reading = weakref.ref(read_image(image, "vit"))
    assert read_image(image, "vit") is reading() is not read_image(image, "clip")
    assert read_image(image.clone(), "vit") is not reading()
    del image
    assert reading() is None


# Leaving the host as it was


@each_family
@pytest.mark.parametrize("cancels", [False, True])
def test_a_plain_workflow_is_the_same_before_and_after_ours(
    cancels, parts, build, edit, host, song
):
    management, latent = host.comfy.model_management, build().encode(song).latent
    before, options = plain_sample(host, parts, latent), copy.deepcopy(parts.model.model_options)
    seen = []

    def on_step(done, total):
        seen.append(done)
        management.interrupt_current_processing(cancels and done == 2)

    if cancels:
        with pytest.raises(management.InterruptProcessingException):
            edit(build(), on_step=on_step, melody=1, guidance="exact")
        assert seen[-1] == 2
    else:
        edit(build(), on_step=on_step, melody=1, guidance="exact")
    assert parts.model.model_options == options
    assert parts.model.model.current_patcher is None
    networks = [*parts.model.model.modules(), *parts.vae.first_stage_model.modules()]
    assert not any(network._forward_hooks for network in networks)
    assert torch.equal(plain_sample(host, parts, latent), before)


# Mistakes


@on_ace
def test_an_image_model_and_an_image_vae_are_named(build, core, host):
    config = host.comfy.supported_models.SD15(
        {"disable_unet_model_creation": True, "in_channels": 4}
    )
    image = host.comfy.model_patcher.ModelPatcher(config.get_model({}), "cpu", "cpu")
    with pytest.raises(core.MSTError, match="SD15, which does not make music"):
        build(model=image)
    with pytest.raises(core.MSTError, match=r"VAE \(Pixelspace\w+\) is not one for music"):
        build(vae=host.comfy.sd.VAE(sd={"pixel_space_vae": torch.tensor(1.0)}))


@pytest.mark.parametrize(
    ("family", "other"), [("ace", "stable"), ("stable", "ace"), ("ace15", "stable")]
)
def test_another_models_vae_or_text_encoder_is_named(other, tiny, build, edit, core):
    with pytest.raises(core.MSTError, match=r"The VAE \(.*\) does not match"):
        build(vae=tiny.parts(other).vae)
    with pytest.raises(core.MSTError, match="text encoder that does not match"):
        edit(build(clip=tiny.parts(other).clip))


@on_stable
def test_missing_parts_and_unusable_inputs_are_named(parts, build, edit, core):
    latent = {"samples": torch.ones(1, 64, 500)}
    mistakes = {
        "No VAE arrived": lambda: build(vae=None),
        "No CLIP arrived": lambda: edit(build(clip=None)),
        "does not sing": lambda: build(lyrics="la"),
        "at least one step": lambda: build().bringing({}, torch.tensor([]), None),
        "sigmas must fall": lambda: build().bringing({}, torch.tensor([0.0, 1.0]), None),
        r"shape \(1, 64, 500\)": lambda: edit(build().bringing({}, None, latent)),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(core.MSTError, match=message):
            mistake()


@on_stable
@pytest.mark.parametrize(
    ("stage", "factor", "message"),
    [
        ("encode", float("nan"), "The VAE encoded"),
        ("decode", float("inf"), "The decoder gave samples that are not numbers"),
        ("decode", 1e-4, "The result is silent"),
        ("apply_model", float("nan"), "The model gave values that are not numbers"),
    ],
)
def test_silence_and_non_numbers_never_become_a_result(
    stage, factor, message, parts, build, edit, core, monkeypatch
):
    owner = parts.model.model if stage == "apply_model" else parts.vae
    sound = getattr(owner, stage)
    monkeypatch.setattr(owner, stage, lambda *given, **named: factor * sound(*given, **named))
    with pytest.raises(core.MSTError, match=message):
        edit(build())
