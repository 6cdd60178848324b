"""The Player and Region nodes, on a real ComfyUI server and in its real front end."""

import json
import os
import shutil

import pytest
import torch
from comfy_server import (
    drag,
    load,
    needs_browser,
    node,
    one_box,
    queued,
    run,
    set_widget,
    wait_for_widget,
    widget_value,
)
from support import C_MAJOR_SCALE, noise, tones

from mst_core import Audio, read_audio, write_audio

MARKUP = "<img src=x onerror=document.title=1>"
SCALE = tones(C_MAJOR_SCALE, fade_s=0.01)  # 4 s
OTHER = Audio(
    tones(C_MAJOR_SCALE, harmonics=9, decay=5).waveform.roll(3)
    + noise(1, 88_200, 22_050).waveform / 2,
    22_050,
)


def batch(*clips, **more):
    return {
        "waveform": torch.stack([clip.waveform for clip in clips]),
        "sample_rate": 22_050,
    } | more


def test_the_player_passes_on_the_chosen_take_of_each_source(plugin, monkeypatch):
    player, views = plugin("nodes.player").Player, plugin("nodes.views")
    facts = [{"seed": seed, "words": ""} for seed in range(4)]
    sources, results = batch(SCALE, OTHER), batch(SCALE, OTHER, SCALE, OTHER, mst_takes=facts)
    best = player.execute(sources, results, 1)
    assert [fact["seed"] for fact in best.result[0]["mst_takes"]] == [1, 2]  # the copies come last
    assert torch.equal(best.result[0]["waveform"], batch(OTHER, SCALE)["waveform"])
    assert len(set(best.ui["mst_views"])) == 2

    monkeypatch.setattr(views, "write_view", None)  # another take is no new work
    assert torch.equal(
        player.execute(sources, results, 2).result[0]["waveform"], sources["waveform"]
    )
    assert player.execute(sources, results, 3).ui["mst_passed"] == [2, 2]
    one_is_new = player.execute(sources, results, 2, chosen_from=best.ui["mst_views"][0])
    assert [fact["seed"] for fact in one_is_new.result[0]["mst_takes"]] == [0, 2]
    with pytest.raises(Exception, match="2 sources cannot be paired with 3 results"):
        player.execute(sources, batch(SCALE, SCALE, SCALE), 1)


def test_the_samplers_scores_serve_only_for_the_audio_that_it_scored(plugin):
    score = plugin("nodes.score")
    known = plugin("mst_core").compare(SCALE, OTHER)
    results = batch(OTHER, SCALE, mst_takes=[{"comparison": known}] * 2)
    same, changed = score.scored(*score.pairings(batch(SCALE), results), None, lambda *_: None)
    assert same.comparison is known
    assert changed.comparison.near_copy


def test_a_region_is_checked_and_its_end_may_be_open(plugin):
    region = plugin("nodes.region").RegionNode
    assert region.execute(2.0, 0.0, 0.5).result == ({"start": 2, "end": None, "fade": 0.5},)
    with pytest.raises(Exception, match=r"end \(1 s\) must come after start \(2 s\)"):
        region.execute(2.0, 1.0, 0.5)


@pytest.mark.parametrize("name", ["../beyond.flac", "../beyond.flac [temp]", "{}/beyond.flac"])
def test_no_waveform_is_made_of_a_file_outside_comfyuis_folders(name, server):
    write_audio(SCALE, server.folder / "beyond.flac")
    query = {"file": name.format(server.folder)}
    reply = server.http.post(f"{server.url}/mst/waveform", params=query, timeout=60)
    assert reply.status_code == 400
    assert "is outside ComfyUI's" in reply.json()["error"]


def test_only_the_players_own_scripts_are_served(server):
    names = ["player.js", "page.html", "..%2Fview.py", "..%2F..%2F..%2Fweb%2Fmst.js"]
    replies = [server.http.get(f"{server.url}/mst/static/{name}", timeout=60) for name in names]
    assert [reply.status_code for reply in replies] == [200, 404, 404, 404]


def reopen(page):
    saved = page.evaluate("JSON.stringify(app.graph.serialize())")
    page.evaluate("() => { app.graph.clear(); }")
    page.locator(".mst-player").first.wait_for(state="detached")
    page.evaluate("workflow => app.loadGraphData(workflow)", json.loads(saved))
    return saved


@needs_browser
def test_a_user_listens_picks_a_take_and_a_region_and_reopens_the_workflow(server, page):
    name = "scale.wav" if os.name == "nt" else f"{MARKUP}.wav"
    write_audio(SCALE, server.folder / "input" / name)
    graph = one_box(name, style=f"harp {MARKUP}", takes=2) | {
        "player": node("MST_Player", source=["load", 0], result=["edit", 0], take=1),
        "save": node("SaveAudio", audio=["player", 0], filename_prefix="take"),
    }
    load(page, graph, {"MST_Player": [900, 200], "MST_Restyle": [300, 200]})
    assert widget_value(page, "MST_Restyle", "control_after_generate") == "fixed"
    set_widget(page, "MST_Restyle", "control_after_generate", "randomize")  # as 0.3.0 saved it
    outputs = run(page, server)
    player = page.locator(".mst-player:has(.mst-take)")
    assert MARKUP in player.locator(".mst-words").inner_text()
    assert player.locator("img").count() == 2
    assert player.locator(".mst-take").count() == 2

    player.get_by_role("button", name="Take 2").click()
    page.keyboard.press("Space")
    page.wait_for_function("/^0:0[1-3]/.test(document.querySelector('.mst-clock').textContent)")
    page.keyboard.press("Space")
    assert queued(page, "MST_Player").keys() == {"source", "result", "take"}
    first, second = (
        read_audio(path)
        for both in (outputs, run(page, server))
        for out in both.values()
        if "audio" in out
        for path in server.saved(out)
    )
    assert not torch.equal(first.waveform, second.waveform)
    assert queued(page, "MST_Restyle")["seed"] == 0  # the takes on show were made again
    assert "Take 2" in player.locator(".mst-take[aria-pressed=true]").inner_text()

    drag(page, player, 0.25, 0.5)
    assert "region" in queued(page, "MST_Restyle")
    drag(page, player, 0.6, 0.9)
    region = queued(page, "MST_Region")
    assert (region["start"], region["end"]) == pytest.approx((2.4, 3.6), abs=0.03)

    assert len(reopen(page)) < 20_000  # no audio or peaks are saved in it
    assert "Take 2" in player.locator(".mst-take[aria-pressed=true]").inner_text()
    player.get_by_text(f"Region 0:0{region['start']:.2f} to 0:0{region['end']:.2f}").wait_for()
    player.get_by_role("button", name="A source").click()
    page.keyboard.press("Delete")  # the region, and no node
    assert queued(page, "MST_Region")["end"] == 0
    assert queued(page, "MST_Player")["take"] == 2

    shutil.rmtree(server.folder / "temp" / "mst-player")  # as a restart does
    reopen(page)
    page.get_by_text("Run the workflow again to hear it.").wait_for()
    run(page, server)
    player.wait_for()


@needs_browser
def test_a_region_is_dragged_before_any_run(server, page):
    write_audio(SCALE, server.folder / "input" / "scale.flac")
    graph = {
        "load": node("MST_LoadAudio", audio="scale.flac"),
        "region": node("MST_Region", start=0, end=0, fade=0.5, audio=["load", 0]),
    }
    load(page, graph, {"MST_Region": [600, 300]})
    player = page.locator(".mst-player:not(:has(.mst-take))")
    drag(page, player, 0.5, 0.75)
    region = queued(page, "MST_Region")
    assert (region["start"], region["end"]) == pytest.approx((2, 3), abs=0.03)

    set_widget(page, "MST_Region", "start", 1.5)
    player.get_by_text("Region 0:01.50").wait_for()

    write_audio(tones(C_MAJOR_SCALE[:4]), server.folder / "input" / "half.flac")
    set_widget(page, "MST_LoadAudio", "audio", "half.flac")
    page.get_by_text("The audio lasts only 2.00 s, so the region ends there.").wait_for()
    assert (queued(page, "MST_Region")["start"], queued(page, "MST_Region")["end"]) == (1.5, 2)
    set_widget(page, "MST_LoadAudio", "audio", f"gone {MARKUP}")
    page.locator(".mst-panel").get_by_text(f"gone {MARKUP} does not exist").wait_for()


def with_player(server, **changes):
    write_audio(SCALE, server.folder / "input" / "scale.flac")
    write_audio(tones(C_MAJOR_SCALE[:4], fade_s=0.01), server.folder / "input" / "half.flac")
    return one_box("scale.flac", **changes) | {
        "player": node("MST_Player", source=["load", 0], result=["edit", 0], take=1),
        "save": node("SaveAudio", audio=["player", 0], filename_prefix="take"),
    }


def passed_on(outputs):
    (takes,) = [output["mst_passed"] for output in outputs.values() if "mst_passed" in output]
    return takes


@needs_browser
@pytest.mark.parametrize(
    "change", [("MST_Restyle", "takes", 1), ("MST_LoadAudio", "audio", "half.flac")]
)
def test_a_take_chosen_from_other_results_gives_way_to_the_best(change, server, page):
    load(page, with_player(server, takes=2), {"MST_Player": [900, 200]})
    run(page, server)
    page.get_by_role("button", name="Take 2").click()
    set_widget(page, *change)
    assert passed_on(run(page, server)) == [1]
    page.get_by_text("Take 2 was not chosen from these takes, so take 1 is passed on.").wait_for()
    assert widget_value(page, "MST_Player", "take") == 1
    assert "Take 1" in page.locator(".mst-take[aria-pressed=true]").inner_text()


@needs_browser
def test_a_drag_past_the_edge_restyles_that_region_and_a_shorter_song_clears_it(server, page):
    load(page, with_player(server), {"MST_Player": [700, 200], "MST_Restyle": [200, 200]})
    run(page, server)
    player = page.locator(".mst-player:has(.mst-take)")
    drag(page, player, 0.75, 1.2)
    outputs = run(page, server, page.get_by_test_id("queue-button").get_by_text("Run").click)
    (path,) = [p for out in outputs.values() if "audio" in out for p in server.saved(out)]
    change = (read_audio(path).waveform - SCALE.waveform).abs()[0]
    assert change[: int(2.4 * 22_050)].max() < 1e-4 < 0.05 < change[3 * 22_050 :].max()
    player.get_by_text("Scores of the restyled region, 0:03.00 to 0:04.00").wait_for()

    page.evaluate("app.graph.findNodesByType('MST_Region')[0].disconnectInput('audio')")
    set_widget(page, "MST_LoadAudio", "audio", "half.flac")
    run(page, server)
    wait_for_widget(page, "MST_Region", "start", 0)
    player.get_by_text(
        "The audio lasts only 2.00 s, so the region from 3 s was cleared."
    ).wait_for()


def test_the_sampler_the_player_and_the_score_agree_on_a_regions_scores(server):
    graph = with_player(server, takes=2, region=["region", 0]) | {
        "region": node("MST_Region", start=1, end=9, fade=0.5),
        "score": node("MST_ScoreMetrics", source=["load", 0], result=["player", 0]),
    }
    outputs = server.run(graph)
    (name,) = outputs["player"]["mst_views"]
    view = json.loads((server.folder / "temp" / "mst-player" / name / "view.json").read_text())
    assert view["region_s"] == [1, 4]
    gained = view["tracks"][1]["scores"]["style_gained"]
    (said,), (scored,) = outputs["edit"]["text"], outputs["score"]["text"]
    heading = "Scores of the region, 1.00 to 4.00 s:\n"
    assert f"style gained {gained:.2f}" in said.split(heading)[1].splitlines()[0]
    assert scored.startswith(heading)
    assert f"style gained: {gained:.2f}" in scored
