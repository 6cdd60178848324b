"""The ComfyUI nodes. They translate sockets to `mst_core` calls and back, and nothing more.

Saved workflows hold node ids, input names and the order of widgets: never change those, and add
new widgets last. Heavy modules load inside `execute`, so that ComfyUI starts quickly.
"""

from comfy_api.latest import ComfyExtension, io

from .adapter import LoadAdapter, TrainAdapter
from .check import CheckBackbone
from .describe import DescribeAudio
from .errors import with_short_errors
from .folders import offer_demo_files
from .leadsheet import HearLeadSheet, LoadLeadSheet
from .load import HostModel, LoadAudio, LoadAudioFolder, LoadMakeAnAudio3, LoadStarter
from .paint import VisualBrief
from .player import Player
from .region import RegionNode
from .rewards import RankPictures
from .sample import FlowEditSampler, MelodyGuide, Restyle
from .save import SaveAudio, SaveLeadSheet, SaveMIDI, SaveStems
from .score import ScoreMetrics, ScorePictures
from .stems import StemsNode
from .story import Morph, StoryboardNode
from .style import CrossAdapterCondition, EncodeImage
from .video import ReplaceVideoSound, VideoSound
from .vocals import KeepVocals, SeparateVocals


class MusicStyleTransfer(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        nodes: list[type[io.ComfyNode]] = [
            LoadAudio,
            LoadAudioFolder,
            LoadStarter,
            LoadMakeAnAudio3,
            HostModel,
            CheckBackbone,
            EncodeImage,
            CrossAdapterCondition,
            DescribeAudio,
            Morph,
            StoryboardNode,
            SeparateVocals,
            KeepVocals,
            MelodyGuide,
            FlowEditSampler,
            ScoreMetrics,
            ScorePictures,
            Restyle,
            RegionNode,
            Player,
            HearLeadSheet,
            LoadLeadSheet,
            StemsNode,
            VideoSound,
            ReplaceVideoSound,
            SaveAudio,
            SaveLeadSheet,
            SaveMIDI,
            SaveStems,
            LoadAdapter,
            TrainAdapter,
            VisualBrief,
            RankPictures,
        ]
        return list(map(with_short_errors, nodes))


async def comfy_entrypoint() -> MusicStyleTransfer:
    offer_demo_files()  # not in on_load, which ComfyUI 0.3.75 never calls
    return MusicStyleTransfer()
