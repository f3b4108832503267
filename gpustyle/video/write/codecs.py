"""Which codecs each kind of movie holds, and how they are tuned for brushwork."""

from collections.abc import Mapping
from typing import NamedTuple


class Codec(NamedTuple):
    name: str
    encoder: str
    layout: str
    options: Mapping[str, str]


# Every frame has one quantiser, key frames too, so the grain never pulses. With no reordering, pieces join end to end.
_X264 = {"preset": "veryfast", "qp": "19", "x264-params": "ipratio=1:bframes=0:scenecut=0:cpu-independent=1"}
_VPX = {"deadline": "realtime", "cpu-used": "8", "qmin": "14", "qmax": "14", "crf": "14", "b": "0", "row-mt": "1"}

H264 = Codec("H.264", "libx264", "yuv420p", _X264)
H264_444 = Codec("H.264 4:4:4", "libx264", "yuv444p", _X264)
VP9 = Codec("VP9", "libvpx-vp9", "yuv420p", _VPX | {"lag-in-frames": "0", "sharpness": "7"})


class Container(NamedTuple):
    name: str
    muxer: str
    codec: Codec
    odd_codec: Codec  # the usual H.264 holds only even sizes
    sound_encoder: str
    copied_sound: str  # a pattern for the codecs that it holds and its players play


CONTAINERS = {
    ".mp4": Container("MP4", "mp4", H264, VP9, "aac", "aac|mp3|opus|flac"),
    ".mov": Container("MOV", "mov", H264, H264_444, "aac", "aac|mp3|alac|e?ac3|pcm_[sf](16|24|32)[lb]e"),
    ".webm": Container("WebM", "webm", VP9, VP9, "libopus", "opus|vorbis"),
}
