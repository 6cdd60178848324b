"""Making, serving and exporting a study."""

import io
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import requests
import soundfile
import torch
from PIL import Image
from small_study import MARKUP, SYSTEMS, read_rows, save_table, save_tables, serving
from support import ROOT, lufs

from mst_core import Audio, MSTError
from mst_core.study.create import create_study
from mst_core.study.export import export_study
from mst_core.study.items import read_items
from mst_core.study.questionnaire import parse_questionnaire, read_questions
from mst_core.study.server import make_app
from mst_core.study.store import Study
from mst_core.training.rewards.tables import read_preferences

LISTENING = read_questions("listening")
ANSWERS = {"quality": 7, "relevance": 0, "melody": 10}
VERSION_1 = """
PRAGMA application_id = 1297306739;
PRAGMA user_version = 1;
CREATE TABLE study (questions TEXT NOT NULL, seed TEXT NOT NULL, planned INTEGER NOT NULL, trials INTEGER NOT NULL);
CREATE TABLE items (id INTEGER PRIMARY KEY, session TEXT NOT NULL, name TEXT NOT NULL, text TEXT NOT NULL,
    image TEXT, source TEXT);
CREATE TABLE results (id INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items, system TEXT NOT NULL,
    file TEXT NOT NULL, origin TEXT NOT NULL);
CREATE TABLE participants (number INTEGER PRIMARY KEY, token TEXT NOT NULL UNIQUE);
CREATE TABLE trials (participant INTEGER NOT NULL REFERENCES participants, number INTEGER NOT NULL,
    first INTEGER NOT NULL REFERENCES results, second INTEGER REFERENCES results, answered_at TEXT, seconds REAL,
    PRIMARY KEY (participant, number));
CREATE TABLE ratings (participant INTEGER NOT NULL, trial INTEGER NOT NULL, question TEXT NOT NULL, value REAL NOT NULL,
    PRIMARY KEY (participant, trial, question), FOREIGN KEY (participant, trial) REFERENCES trials);
INSERT INTO study VALUES ('version: 1
title: Old
result: audio
questions:
  - {name: good, ask: How good is it, kind: slider, scale: [0, 100]}', '7', 1, 2);
INSERT INTO items VALUES (1, 'text', 'song', 'harp', NULL, NULL);
INSERT INTO results VALUES (1, 1, 'a', 'one.wav', '/a.wav'), (2, 1, 'b', 'two.wav', '/b.wav');
INSERT INTO participants VALUES (1, 'abc');
INSERT INTO trials VALUES (1, 1, 2, NULL, '2027-01-02T19:00:00+00:00', 12.5), (1, 2, 1, NULL, NULL, NULL);
INSERT INTO ratings VALUES (1, 1, 'good', 64);
"""


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return save_tables(tmp_path_factory.mktemp("results"))


@pytest.fixture(scope="module")
def made(tables, tmp_path_factory):
    return create_study(tables[0], tmp_path_factory.mktemp("study"), trials=6, seed=0)


@pytest.fixture
def study(made, tmp_path):
    """15 participants, each with 12 trials. It is a copy, so it has been moved as well."""
    return Study(shutil.copytree(made.folder, tmp_path / "my study #1?"))


def client(study, number=1):
    caller = make_app(study).test_client()
    caller.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {study.participants()[number - 1].token}"
    return caller


def put(caller, trial, answers=ANSWERS):
    return caller.put(f"/api/trials/{trial}", json={"answers": answers, "seconds": 2.5})


def walk(study, answers, roles=("first",)):
    """Participant 1 answers everything. Yields each trial's state and its media's responses."""
    caller = client(study)
    while (state := caller.get("/api/next")).json["trial"]:
        number = state.json["done"] + 1
        yield state, *(caller.get(f"/api/trials/{number}/{role}") for role in roles)
        assert put(caller, number, answers).status_code == 200


def test_nothing_but_its_sound_tells_a_result_from_another(study, tables):
    assert b"flowedit" in (tables[0].parent / "flowedit.flac").read_bytes()
    states, sounds = zip(*walk(study, ANSWERS), strict=True)
    assert len({sound.data for sound in sounds}) == len(SYSTEMS)
    assert len({(str(sound.headers), sound.data[:44]) for sound in sounds}) == 1
    assert not {"ETag", "Last-Modified", "Content-Disposition"} & set(sounds[0].headers.keys())
    assert len({json.dumps(state.json["trial"]) for state in states}) == 2  # one for each session
    for word in (*SYSTEMS, "item0", "method"):
        assert not any(word.encode() in reply.data for reply in (*states, *sounds))
    for data in {sound.data for sound in sounds}:
        wave, rate = soundfile.read(io.BytesIO(data), dtype="float32")
        assert len(data) == 44 + 3 * wave.size  # a bare header, and no tag
        assert lufs(Audio(torch.tensor(wave.T), rate)) == pytest.approx(-23, abs=1)
    roles = {state.json["trial"]["session"]: state.json["trial"]["roles"] for state in states}
    assert roles == {"text": ["source", "first"], "text+picture": ["image", "source", "first"]}


def test_loudness_can_be_kept(tables, tmp_path):
    study = create_study(tables[0], tmp_path, participants=1, trials=3, keep_loudness=True)
    peaks = [abs(soundfile.read(study.shown(1, n).files["first"])[0]).max() for n in (1, 2, 3)]
    assert sorted(peaks) == pytest.approx([0.3 / 16, 0.3 / 4, 0.3], rel=0.15)


def test_pictures_lose_their_workflow_format_and_size(tables, tmp_path):
    assert b"flowedit" in (tables[1].parent / "flowedit.png").read_bytes()
    study = create_study(tables[1], tmp_path, "pictures", participants=1)
    answers = {"style": 1, "rhythm": 10, "quality": 5, "harmony": 5}
    assert put(client(study), 1, answers | {"style": 0}).status_code == 400
    states, pictures = zip(*walk(study, answers), strict=True)
    assert {state.json["trial"]["text"] for state in states} == {""}
    assert len({str(picture.headers) for picture in pictures}) == 1
    for picture in pictures:
        opened = Image.open(io.BytesIO(picture.data))
        opened.load()
        assert (opened.format, opened.size, opened.info) == ("PNG", (80, 80), {})
    assert {row["level"] for row in export_study(tmp_path).tables["agreement"]} == {"ordinal"}


def test_a_participant_reaches_only_their_own_trials(study):
    first, second, stranger = client(study, 1), client(study, 2), make_app(study).test_client()
    assert put(first, 1).json["done"] == 1
    assert second.get("/api/next?participant=1").json["done"] == 0
    other = dict.fromkeys(ANSWERS, 1)
    second.put("/api/trials/1?participant=1", json={"answers": other, "participant": 1})
    stored = [(rating.rater, rating.value) for rating in study.ratings()]
    assert stored == [(1, 7), (1, 0), (1, 10), (2, 1), (2, 1), (2, 1)]
    token = study.participants()[0].token
    for wrong in ("", "1", token[:-1], "%", "' OR ''='", "é"):
        stranger.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {wrong}"
        replies = [stranger.get("/api/next"), stranger.get("/api/trials/1/first"), put(stranger, 2)]
        assert [reply.status_code for reply in replies] == [403] * 3
    name = study.shown(1, 1).files["first"].name
    for path in ("study.sqlite", f"media/{name}", "../study.sqlite", "api/trials/3/first"):
        assert first.get(f"/{path}").status_code == 404
    assert first.get("/").headers["Referrer-Policy"] == "no-referrer"


def test_answers_are_whole_on_their_scale_in_order_and_final(study):
    caller = client(study)
    for value in (11, -1, 2.5, "5", None, True, [5], float("nan"), 10**400):
        assert put(caller, 1, ANSWERS | {"melody": value}).status_code == 400, value
    for answers in ({"quality": 5}, ANSWERS | {"more": 1}, None, [1]):
        assert put(caller, 1, answers).status_code == 400
    for body, status in {"[]": 400, "{": 400, "[" * 5000: 400, " " * 200_000: 413}.items():
        reply = caller.put("/api/trials/1", data=body, content_type="application/json")
        assert reply.status_code == status
    assert [put(caller, trial).status_code for trial in (0, 2, 10**30)] == [404] * 3
    assert not study.ratings()
    assert [put(caller, 1).json["done"] for _ in range(2)] == [1, 1]  # as when a reply is lost
    assert put(caller, 1, ANSWERS | {"melody": 3}).status_code == 409
    assert {rating.question: rating.value for rating in study.ratings()} == ANSWERS


def test_15_participants_at_once_lose_and_double_nothing_when_the_server_is_killed(study):
    acknowledged, interrupted = set(), []
    midway, restarted = threading.Event(), threading.Event()

    def ratings(rater, trial):
        return {(rater, trial, name, (rater + trial + n) % 11) for n, name in enumerate(ANSWERS)}

    def stored():
        return [(r.rater, r.trial, r.question, r.value) for r in Study(study.folder).ratings()]

    def take_part(participant, url, first_server):
        with requests.Session() as http:
            http.trust_env, http.headers["Authorization"] = False, f"Bearer {participant.token}"
            for trial in range(1, participant.total + 1):
                if trial == participant.total:  # nobody may finish before the kill
                    assert restarted.wait(120)
                own = ratings(participant.number, trial)
                body = {"answers": {name: value for *_, name, value in own}}
                for _ in range(1 + (trial % 4 == 0)):  # some are sent twice
                    try:
                        reply = http.put(f"{url}/api/trials/{trial}", json=body, timeout=120)
                    except requests.RequestException:
                        interrupted.append(participant.number)
                        assert restarted.wait(120)
                        reply = http.put(f"{url}/api/trials/{trial}", json=body, timeout=120)
                    assert (reply.status_code, reply.json()["done"]) == (200, trial)
                    acknowledged.update(own)
                if len(acknowledged) >= 3 * 60:
                    first_server.kill()  # SIGKILL, with the others' requests under way
                    midway.set()

    with ThreadPoolExecutor(15) as pool:
        with serving(study) as (process, url):
            running = [pool.submit(take_part, one, url, process) for one in study.participants()]
            assert midway.wait(120)
            log = process.communicate()[0]
        assert acknowledged.copy() <= set(stored())
        assert len(stored()) % 3 == 0
        with serving(study, url.rpartition(":")[2]) as (process, _):
            restarted.set()
            for one in running:
                one.result()
            process.kill()
            log += process.communicate()[0]
    assert interrupted
    assert len(acknowledged) == 15 * 12 * 3
    assert sorted(stored()) == sorted(acknowledged)
    assert log == ""  # no error, and no token


def test_the_commands_make_extend_and_export_a_study(mst, tables, tmp_path):
    status, out, _ = mst("study", "create", tables[0], "-o", "s", "--participants=2", "--trials=3")
    assert status == 0
    assert "The text+picture session has 1 item(s), from flowedit, sdedit, inversion." in out
    assert "no ratings" in mst("study", "export", "s")[2]
    assert "is never overwritten" in mst("study", "create", tables[0], "-o", "s")[2]
    added = mst("study", "add", "s", "5", "--url", "https://example.org/test/")[1]
    study = Study(tmp_path / "s")
    people = study.participants()
    assert f"7            0/6       https://example.org/test/#{people[6].token}" in added
    assert os.name == "nt" or study.path.stat().st_mode & 0o077 == 0
    for one in people:
        for trial in range(1, 7):
            end = soundfile.read(study.shown(one.number, trial).files["first"])[0][-9000:]
            is_ours = not end.any()  # the shortest, so it ends in silence
            study.record(one.number, trial, dict.fromkeys(ANSWERS, 1 + is_ours * one.number), 1)
    assert mst("study", "links", "s")[1].count("6/6       http://127.0.0.1:8765/#") == 7
    assert "must be one of flowedit, " in mst("study", "export", "s", "--against", "ours")[2]
    assert "between 1 and 7" in mst("study", "export", "s", "--without", "8")[2]

    out = mst("study", "export", "s", "--against", "flowedit", "--without", "7")[1]
    assert "Wrote 108 ratings from 6 participant(s)" in out
    results = tmp_path / "s" / "results"
    test = read_rows(results / "tests.csv")[0]
    known = ["sdedit", "3.5", "0.03125", "12", "0.375"]
    assert [test[name] for name in ("other", "difference", "p", "tests", "p_bonferroni")] == known
    session = read_rows(results / "sessions.csv")[0]
    assert session["p"] == "undefined"
    assert "No rater tells them apart." in session["note"]
    raw = read_rows(results / "ratings.csv")[0]
    assert (raw["text"], raw["low"], raw["high"]) == (f"'{MARKUP}", "0.0", "10.0")
    assert json.loads((results / "results.json").read_text())["means"][0]["mean"] == 4.5
    assert not any(people[0].token in path.read_text() for path in results.iterdir())


def test_preferences_name_the_picture_that_was_chosen(tables, tmp_path):
    study = create_study(tables[1], tmp_path / "s", "preferences", participants=1)
    caller, red = client(study), lambda file: Image.open(file).getpixel((0, 0))[0] > 128
    for trial in range(1, 13):
        a, b = (
            red(io.BytesIO(caller.get(f"/api/trials/{trial}/{role}").data))
            for role in ("first", "second")
        )
        redder = (1 + a - b) / 2
        answers = {"emotion": redder, "content": 1 - redder, "creativity": 0.5}
        assert put(caller, trial, answers).status_code == 200
    means = export_study(study.folder, tmp_path / "out").tables["means"]
    assert [row["mean"] for row in means[:6]] == [1, 0.25, 0.25, 0, 0.75, 0.75]
    shutil.rmtree(study.folder)
    rows = read_rows(tmp_path / "out" / "preferences.csv")
    trained_on = read_preferences(tmp_path / "out" / "preferences.csv")["emotion"]
    assert [(pair.text, red(pair.preferred.path)) for pair in trained_on] == [(MARKUP, True)] * 8
    assert (len(rows), [*rows[0]]) == (16, ["axis", "text", "preferred", "other", "rater"])
    assert {
        (
            row["axis"],
            row["text"],
            *(red(tmp_path / "out" / row[n]) for n in ("preferred", "other")),
        )
        for row in rows
    } == {("emotion", f"'{MARKUP}", True, False), ("content", f"'{MARKUP}", False, True)}


def test_a_database_of_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    def run(script):
        with closing(sqlite3.connect(tmp_path / "study.sqlite")) as database:
            database.executescript(script)

    run(VERSION_1)
    study = Study(tmp_path)
    assert study.participants() == [(1, "abc", 1, 2)]
    assert put(client(study), 2, {"good": 90}).json["trial"] is None
    assert study.add_participants(1)[0].total == 2
    assert [row["mean"] for row in export_study(tmp_path).tables["means"]] == [90, 64]
    with pytest.raises(MSTError, match=r"one\.wav is missing"):
        study.require_media()
    run("PRAGMA user_version = 2")
    with pytest.raises(MSTError, match="of version 2, but this release reads up to version 1"):
        Study(tmp_path)
    run("PRAGMA application_id = 0")
    with pytest.raises(MSTError, match="is not the database of a study"):
        Study(tmp_path)
    (tmp_path / "study.sqlite").write_text("item,system\n" * 20)
    with pytest.raises(MSTError, match="cannot be used: file is not a database"):
        Study(tmp_path)


def test_serving_and_exporting_need_no_torch():
    modules = "mst_core.cli.main, mst_core.study.server, mst_core.study.export"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()
    assert "waitress" in loaded
    assert not {"torch", "transformers", "librosa"} & set(loaded)


def test_mistakes_on_the_command_line_are_named(mst, study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "is in use" in mst("study", "serve", study.folder, "--port", taken.getsockname()[1])[2]
        )
    assert "is not a study's folder" in mst("study", "links", ".")[2]
    assert "url must look like" in mst("study", "links", study.folder, "--url", "lab:80")[2]
    assert "between 1 and 985" in mst("study", "add", study.folder, "0")[2]
    assert "nor one of listening, pictures, preferences" in mst("study", "questions", "x")[2]
    assert mst("study", "questions")[1] == LISTENING


def test_an_open_address_comes_with_a_warning(mst, monkeypatch):
    def pretend(folder, host, port, on_ready):
        on_ready(f"http://{host}:{port}")

    monkeypatch.setattr("mst_core.study.server.serve_study", pretend)
    assert "HTTPS" not in mst("study", "serve", "s")[1]
    out = mst("study", "serve", "s", "--host", "0.0.0.0")[1]
    assert "HTTPS" in out
    assert "--url http://THIS-MACHINE:8765" in out


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_items(tables, caplog):
    table = tables[0].with_name("typed.csv")
    table.write_text(
        "My study\n\nItem;Method;Session;Prompt;Picture;Source;Result\n"
        "x;a;Text + Image;'-é, loud;style.jpg;source.flac;.\\flowedit.flac\n"
        "x;b;;-e\u0301,\xa0loud;;;sdedit.wav\n;;;;;;\n"
        "y;a;text+picture;harp;style.jpg;source.flac;flowedit.flac\n",
        "utf-16",
    )
    ((item,),) = read_items(table, parse_questionnaire(LISTENING, "")).values()
    assert (item.session, item.prompts["text"]) == ("text+picture", "-é, loud")
    assert [path.name for path in item.results.values()] == ["flowedit.flac", "sdedit.wav"]
    assert "'y' has no result from 'b'" in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,a,text,harp,,,sdedit.wav", "Line 3 .*Line 2 already gives the result of 'a'"),
        ("x,b,text,a harp,,,sdedit.wav", "text differs .* give the system away"),
        ("x,b,text,,,sdedit.wav,sdedit.wav", "source differs"),
        ("x,,text,,,,sdedit.wav", "system is missing"),
        ("x,b,video,,,,sdedit.wav", r"must be text or text\+picture, but it is 'video'"),
        ("x,b,text,,,,gone.wav", r"Line 3 .*gone\.wav does not exist"),
        ("y,a,text,harp,,,sdedit.wav", "'y' has no source"),
        ("y,a,text+picture,harp,,source.flac,sdedit.wav", "'y' has no image"),
        ("y,A,text,harp,,source.flac,sdedit.wav", "'x' has no result from 'A'"),
        ("x,b,text,,,,style.jpg", r"style\.jpg holds no sound track"),
    ],
)
def test_a_bad_row_is_named_and_leaves_nothing_behind(row, message, tables, tmp_path):
    rows = [["x", "a", "text", "harp", "", "source.flac", "flowedit.flac"], row.split(",")]
    with pytest.raises(MSTError, match=message):
        create_study(save_table(tables[0].with_name("bad.csv"), rows), tmp_path)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "the version is 2, but this release reads 1"),
        ("version: 1", "", "there is no `version: 1`"),
        ("trials:", "trails:", "has 'trails', but takes only"),
        ("trials: 20", "trials: nan", "trials must be a number"),
        ("trials: 20", "trials: 20\ntrials: 5", "sets trials a second time"),
        ("title: Listening test", "title: a: b", "is not YAML: line 3"),
        ("title: Listening test", "title: !!python/object/apply:exit [1]", "must be plain text"),
        ("name: melody", "name: quality", "two questions have the same name"),
        ("[0, 10]", "[10, 0]", "the scale of question 1 must rise"),
        ("[0, 10]", "0-10", "the scale of question 1 must be a list"),
        ("kind: slider", "kind: stars", "must be one of slider, likert, choice"),
        ("show: [text, image, source]", "show: [text]", "need names 'source'"),
    ],
)
def test_a_mistake_in_the_questions_is_named(old, new, message):
    with pytest.raises(MSTError, match=message):
        parse_questionnaire(LISTENING.replace(old, new), "mine.yaml")


def test_a_users_own_questions_keep_their_words_and_steps():
    text = LISTENING.replace("[very poor, excellent]", "[no, yes]\n    step: 0.1")
    question = parse_questionnaire(text, "mine.yaml").questions[0]
    assert question.ends == ("no", "yes")
    assert [question.allows(value) for value in (0.3, 9.7, 0.35)] == [True, True, False]


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("http://127.0.0.1:8765", ""),
        ("http://localhost:9000/", " --port 9000"),
        ("http://192.168.1.20:9000", " --host 0.0.0.0 --port 9000"),
        ("https://example.org:8443/test", ""),
    ],
)
def test_the_printed_command_serves_the_printed_links(url, options, mst, tables):
    out = mst("study", "create", tables[1], "-o", "my study", "--questions=pictures", "--url", url)[
        1
    ]
    assert out.replace('"', "'").endswith(f"mst study serve 'my study'{options}\n")
    assert ("proxy" in out) == url.startswith("https")


def test_a_second_export_to_a_folder_leaves_nothing_of_the_first(study, tables, tmp_path):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    choices = create_study(tables[1], tmp_path / "choices", "preferences", participants=1)
    choices.record(1, 1, {"emotion": 1, "content": 0, "creativity": 1}, 1)
    study.record(1, 1, ANSWERS, 1)
    out, alone = tmp_path / "out", export_study(study.folder, tmp_path / "alone").folder
    export_study(choices.folder, out)
    assert len(files(out / "media")) == 2
    (out / "media" / "mine.png").write_text("mine")
    export_study(study.folder, out)
    assert files(out) == files(alone) | {Path("media/mine.png")}

    for exported in (choices, study):  # into a study's own folder, whose media must stay
        export_study(exported.folder, choices.folder)
    choices.require_media()
    (out / "results.json").unlink()
    with pytest.raises(MSTError, match=r"\.csv would be replaced"):
        export_study(choices.folder, out)
