"""Tables of jobs, as people save them."""

import unicodedata

import pytest

from mst_core import MSTError
from mst_core.data.listing import read_listing
from mst_core.data.table import read_table, write_table
from mst_core.jobs.plan import Job, plan_batch
from mst_core.options import parse_option
from mst_core.paths import find_path

CLEAN = 'audio,output,style,image_weight\nsong.flac,café.wav,"jazz, piano",0.25\n'
SAVED = {
    "clean": CLEAN.encode(),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": "audio\toutput\tstyle\timage_weight\nsong.flac\tcafé.wav\tjazz, piano\t25%\n".encode(
        "utf-16"
    ),
    "european": "sep=;\naudio;output;style;image_weight\nsong.flac;café.wav;jazz, piano;0,25\n".encode(),
    "titled": ("My jobs,,,\n,,,\n" + CLEAN + ",,,\n\n# the end\n").encode(),
    "typed": 'Audio , OUTPUT, Style, --image-weight,\nsong.flac , café.wav, "jazz, piano", .25,\n'.encode(),
    "remarks": CLEAN.replace("weight\n", "weight,remarks\n").replace("25", "25,nice").encode(),
    "pasted": f"```csv\n{CLEAN}```\n".replace(", p", ",\xa0p")
    .replace("25", "\uff12\uff15")
    .encode(),
    "joined": (CLEAN + CLEAN.splitlines()[0]).encode(),
}


def plan(folder, content):
    (folder / "jobs.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return plan_batch(folder / "jobs.csv")


@pytest.mark.parametrize("how", SAVED)
def test_a_table_means_the_same_however_it_was_saved(how, clip_file):
    (job,) = plan(clip_file.parent, SAVED[how]).values()
    assert (job.audio, job.output) == (clip_file, clip_file.with_name("café.wav"))
    assert (job.options["style"], job.options["image_weight"]) == ("jazz, piano", 0.25)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("audio,output,strenght\na,b,1", "column 'strenght'"),
        ("audio,output,Style,style\na,b,c,d", "two columns named style"),
        ("audio,style\na,b", "header row that names audio and output"),
        ("audio,output\n", "no rows"),
        (b"PK\x03\x04" + bytes(99), "jobs.csv is a spreadsheet.*save it as CSV"),
        ('audio,output,style\na,b,"jazz\nc.wav,d.wav,rock\n', "line 2 .*quote"),
        (bytes(range(256)), "not a CSV table"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(content, message, tmp_path):
    with pytest.raises(MSTError, match=message):
        plan(tmp_path, content)


def test_no_row_may_write_over_any_rows_input_or_output(clip_file):
    clip_file.with_name("other.flac").write_bytes(clip_file.read_bytes())
    rows = [
        "song.flac,other.flac",
        "other.flac,out.wav",
        "song.flac,sub/../out.wav",
        "song.flac,jobs.csv",
    ]
    planned = plan(
        clip_file.parent, "style,audio,output\n" + "\n".join(f"jazz,{row}" for row in rows)
    )
    assert isinstance(planned[3], Job)
    assert "also an input" in str(planned[2])
    assert "already the output of line 3" in str(planned[4])
    assert "also an input" in str(planned[5])


def test_an_unquoted_comma_costs_only_its_own_row_whose_input_stays_safe(clip_file):
    clip_file.with_name("other.flac").write_bytes(clip_file.read_bytes())
    rows = ["slow, dark jazz,other.flac,a.wav", "pop,song.flac,b.wav", "pop,song.flac,other.flac"]
    planned = plan(clip_file.parent, "\n".join(["style,audio,output", *rows]))
    assert "more cells than the header; put quotes" in str(planned[2])
    assert isinstance(planned[3], Job)
    assert "also an input" in str(planned[4])


@pytest.mark.parametrize(
    "typed",
    ["in\\Café.flac", "in/Café.flac", "IN/CAFÉ.FLAC", '"""in\\café.flac"""', "./in//Café.flac"],
)
def test_a_path_is_found_as_windows_and_macos_spell_it(typed, clip_file):
    stored = clip_file.parent / "in" / unicodedata.normalize("NFD", "Café.flac")
    stored.parent.mkdir()
    clip_file.rename(stored)
    (job,) = plan(clip_file.parent, f"audio,output,style\n{typed},out\\a.wav,jazz").values()
    assert job.audio.samefile(stored)
    assert job.output == clip_file.parent / "out" / "a.wav"
    (clip_file.parent / "list.csv").write_text(f"audio,caption\n{typed},jazz", encoding="utf-8")
    (item,) = read_listing(clip_file.parent / "list.csv", None, None)
    assert item.audio.samefile(stored)


def test_a_name_that_two_files_could_have_is_not_guessed(tmp_path):
    for name in ("Song.flac", "SONG.flac"):
        (tmp_path / name).touch()
    if len(list(tmp_path.iterdir())) < 2:
        pytest.skip("needs a disk that tells letter case apart")
    assert find_path("Song.flac", tmp_path).name == "Song.flac"
    with pytest.raises(MSTError, match=r"could be SONG\.flac or Song\.flac"):
        find_path("song.flac", tmp_path)


def test_whole_numbers_are_exact_or_refused():
    assert [parse_option("seed", text) for text in ("7.0", str(2**64 - 1))] == [7, 2**64 - 1]
    for ambiguous in ("7,000", "1.5", "1.2E+19"):
        with pytest.raises(MSTError, match="whole number"):
            parse_option("seed", ambiguous)


def test_a_time_may_be_in_a_spreadsheets_exponent_form():
    assert parse_option("start", "4.5E+01") == 45


def test_text_guarded_against_a_spreadsheet_reads_back_as_it_was(tmp_path):
    texts = ["=1+1", "'=1+1", "''@x", "-6 dB", "'tis", "+'"]
    write_table(tmp_path / "t.csv", ["text"], [[text] for text in texts])
    assert [row["text"] for row in read_table(tmp_path / "t.csv", ["text"], []).values()] == texts
