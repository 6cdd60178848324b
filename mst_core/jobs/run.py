"""Doing a planned job: reading its files, restyling, and writing what comes of it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ..audio.read import read_audio
from ..audio.regions import Region
from ..audio.separate import load_separator, separate_vocals
from ..audio.soundfonts import load_soundfont
from ..audio.stems import without_vocals
from ..audio.video import is_video, require_video
from ..audio.write import require_writable
from ..corrections import Corrections
from ..errors import MSTError, bare_name
from ..features.picture import open_picture, read_picture
from ..features.shots import read_storyboard, read_video_storyboard
from ..midi.container import is_midi
from ..midi.read import read_lead_sheet
from ..options import PICTURES
from ..songs import read_song
from ..storyboard import Storyboard
from ..types import Audio, OnStep, Style
from ..weights import find_device
from .outputs import take_of
from .plan import Job
from .resume import fingerprint
from .saving import Outcome, save

if TYPE_CHECKING:
    from PIL.Image import Image


def run_job(job: Job, on_step: OnStep | None = None) -> str:
    """Write the job's outputs. Returns the words that the edit used, and the takes' scores."""
    options, settings, made_by = job.options, job.settings, fingerprint(job)
    audio, corrections = _source(job)
    _require_fit(job, audio)
    Region(audio, settings.start, settings.end, settings.fade, settings.loop)
    pictures = [[open_picture(path) for path in options[name]] for name in PICTURES]
    parted = without_vocals(audio, read_audio(options["vocals"])) if options["vocals"] else None
    separator = None
    if job.outputs.has_singer and not parted:
        separator = load_separator(otherwise="give the song's own vocal stem with --vocals")
    style, source = _styles(job, pictures, audio.duration_s)

    from ..backbones.adapter.choice import with_adapter  # slow to import, so after the checks
    from ..backbones.loading import load_backbone
    from ..transfer import preload_clap, restyle_takes

    backbone = load_backbone(options["backbone"], options["weights"], options["device"])
    if options["adapter"]:
        backbone = with_adapter(backbone, options["adapter"])
    if options["soundfont"]:  # a damaged one is refused before the singer is separated
        load_soundfont(options["soundfont"])
    if options["report"] or options["takes"] > 1:
        preload_clap()
    if separator:
        device = find_device(options["device"])
        parted = separate_vocals(audio, separator, device=device, on_step=on_step)
    takes_sheet = "lead_sheet" in backbone.abilities.corrections  # or a MIDI source is only sound
    results = restyle_takes(
        parted.backing if parted else audio,
        style,
        settings,
        takes=options["takes"],
        source=source,
        backbone=backbone,
        corrections=corrections if takes_sheet else replace(corrections, lead_sheet=None),
        stems=bool(options["stems"]),
        soundfont=options["soundfont"],
        under=parted.vocals if parted else None,
        on_step=on_step,
    )
    overall = style.overall if isinstance(style, Storyboard) else style
    vocals = parted.vocals if parted else None
    notes = save(job, Outcome(made_by, audio, overall, corrections, results, vocals))
    ranking = [f"{take_of(job.output, n)}: {r.take}" for n, r in enumerate(results, 1) if r.take]
    return "\n".join([str(results[0]), *ranking, *notes])


def _source(job: Job) -> tuple[Audio, Corrections]:
    """The song, and all that is known of it without hearing it."""
    from ..backbones.loading import abilities_of

    options, abilities = job.options, abilities_of(job.options["backbone"])
    edited = options["lead_sheet"] and read_lead_sheet(options["lead_sheet"])
    corrections = replace(job.corrections, lead_sheet=edited)
    abilities.require(
        midi=bool(options["midi"]),
        soundfont=bool(options["soundfont"]),
        stems=bool(options["stems"]),
        corrections=corrections,
        styles=[Style(band=options["band"], mix=options["mix"])],
    )
    audio, own_sheet = read_song(job.audio)
    return audio, replace(corrections, lead_sheet=edited or own_sheet)


def _require_fit(job: Job, audio: Audio) -> None:
    """Refuse an output whose format cannot hold this source."""
    if not job.outputs.is_video:
        require_writable(audio, job.output)
    elif not is_midi(job.audio) and is_video(job.audio):
        require_video(audio, job.output, job.audio)
    else:
        raise MSTError(
            f"{bare_name(job.output)} would be a video, but {bare_name(job.audio)} has no moving "
            "picture; end the output in .flac or .wav."
        )


def _styles(
    job: Job, pictures: list[list["Image"]], duration_s: float
) -> tuple[Style | Storyboard, Style]:
    options, words = job.options, job.options["style"]
    encoder, clip, image_weight = options["encoder"], options["clip"], options["image_weight"]
    if options["style_audio"]:
        from ..features.describe import style_words

        heard = style_words(read_song(options["style_audio"])[0])
        words = f"{words}, {heard}" if words.strip() else heard
    style, source = (
        Style(text, read_picture(seen, encoder, clip=clip) if seen else None, image_weight)
        for text, seen in zip((words, options["source"]), pictures, strict=True)
    )
    read = {"encoder": encoder, "image_weight": image_weight, "clip": clip}
    band = options["band"], options["mix"]
    if job.shots:
        story = read_storyboard(
            [shot.words for shot in job.shots],
            lambda rows: [path for row in rows for path in job.shots[row].pictures],
            [shot.time_s for shot in job.shots],
            **read,
        )
    elif options["storyboard"]:
        story = read_video_storyboard(options["storyboard"], words, duration_s, **read)
    elif options["morph_to"].strip():
        story = Storyboard([style.with_band(*band), Style(options["morph_to"])])
    else:
        return style.with_band(*band), source
    return replace(story.with_band(*band), curve=options["curve"]), source
