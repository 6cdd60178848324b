"""The node that puts music into words."""

from comfy_api.latest import io, ui

from .audio import AudioWire, clips
from .sockets import CATEGORY, text_box


class DescribeAudio(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_DescribeAudio",
            display_name="Describe Audio (MST)",
            category=CATEGORY,
            description="Reads tempo, key, metre, instruments, style and mood from audio or words. Downloads CLAP (615 MB).",
            inputs=[
                io.Audio.Input(
                    "audio", optional=True, tooltip="The recording; of a batch, the first clip."
                ),
                text_box(
                    "prompt", "your own words for the recording; leave it empty to use the reading"
                ),
                text_box(
                    "caption",
                    'what you know of the music, such as "a slow waltz in D minor"',
                    optional=True,
                ),
            ],
            outputs=[
                io.String.Output(
                    display_name="prompt", tooltip="In words, for a restyle's source."
                ),
                io.String.Output(
                    display_name="style",
                    tooltip="Words for a restyle's style: this sound, without its key and tempo. Empty if it is not music.",
                ),
                io.Float.Output(
                    display_name="tempo",
                    tooltip="Beats a minute, even if doubtful; 0 if there are too few beats.",
                ),
                io.String.Output(
                    display_name="key",
                    tooltip='Such as "F major", even if doubtful; empty if there is none.',
                ),
                io.Float.Output(display_name="duration", tooltip="In seconds."),
            ],
            is_output_node=True,  # so that it can run alone, and shows its reading when cached
        )

    @classmethod
    def execute(
        cls, audio: AudioWire | None = None, prompt: str = "", caption: str = ""
    ) -> io.NodeOutput:
        from ..mst_core.features.describe import describe_music

        clip = None if audio is None and caption.strip() else clips(audio)[0]
        read, own = describe_music(clip, caption), prompt.strip()
        text = str(read) + "\nYour prompt is used in its place." * bool(own)
        return io.NodeOutput(
            own or read.prompt,
            own or read.style_prompt,
            read.tempo_bpm or 0.0,
            read.key or "",
            read.duration_s,
            ui=ui.PreviewText(text),
        )
