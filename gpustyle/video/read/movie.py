"""An MP4, MOV, WebM or the like as a clip."""

import bisect
import functools
import itertools
import warnings
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition

from gpustyle.images.decode.refusal import Unreadable
from gpustyle.images.input_file import InputFile
from gpustyle.video.read.reader import LazyFrame, See, Survey, check_size
from gpustyle.video.read.view import View
from gpustyle.video.read.wholeness import Wholeness
from gpustyle.video.transparency import is_opaque

# FFmpeg has many more, and some of them are playlists that open other files or the network.
_ONLY_MOVIES = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "file"}
_DECODER_THREADS = 4


def open_container(path: Path) -> InputContainer:
    return av.open(str(path), container_options=_ONLY_MOVIES)


class Movie:
    def __init__(self, path: Path, name: str) -> None:
        self.name, self.files = name, [InputFile(path, name)]
        with self._opened():
            pass

    def survey(self, see: See) -> Survey:
        stamps, entries, has_alpha = array("q"), array("q"), False
        with self._opened() as (container, stream), self._reading():
            wholeness = Wholeness(container, stream)
            frames = wholeness.frames()
            if (frame := next(frames, None)) is None:
                raise Unreadable("it has no frames, or is damaged or cut short")
            view = View(frame, _fraction(stream.sample_aspect_ratio, 1))
            check_size(view.size, self.name)
            if view.coding.tags.is_hdr:
                warnings.warn(f"{self.name} is HDR, and is tone-mapped to standard range", stacklevel=1)
            for frame in itertools.chain([frame], frames):  # noqa: B020
                if frame.key_frame or not stamps:
                    entries.append(len(stamps))
                stamps.append(frame.pts or 0)
                thumbnail = view.thumbnail(frame)
                has_alpha = has_alpha or (view.may_have_alpha and not is_opaque(thumbnail))
                see(thumbnail[..., :3], wholeness.done)
            tick = _fraction(stream.time_base, Fraction(1, 1000))
            usual = max(round(1 / (_fraction(stream.guessed_rate, 25) * tick)), 1)
            times = _rising(stamps, frame.duration or usual)
            if times[:-1] != stamps:  # so a frame cannot be told by its stamp
                del entries[1:]
            has_sound = bool(container.streams.audio)
            return Survey(view.size, times, tick, entries, has_alpha, has_sound, view.coding.for_output())

    def decode(self, entry: int, survey: Survey) -> Iterator[LazyFrame]:
        # A seek may land late, or on a frame that only begins a gradual refresh. An earlier one is then tried.
        index = bisect.bisect_left(survey.entries, entry)
        for start in survey.entries[index], survey.entries[max(index - 1, 0)], 0:
            with self._opened() as (container, stream):
                frames = self._guarded(container.decode(stream))
                first = next(frames)
                view = View(first, _fraction(stream.sample_aspect_ratio, 1))
                if start:
                    with self._reading():
                        container.seek(survey.times[start], stream=stream)
                    frames = self._guarded(container.decode(stream))
                    first = next((frame for frame in frames if (frame.pts or 0) >= survey.times[entry]), first)
                    if first.pts != survey.times[entry]:
                        continue
                for frame in itertools.islice(itertools.chain([first], frames), 0 if start else entry, None):
                    yield functools.partial(view.pixels, frame, survey.has_alpha)
                return

    def _guarded(self, frames: Iterator[VideoFrame]) -> Iterator[VideoFrame]:
        while True:
            with self._reading():
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    @contextmanager
    def _opened(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with self._reading():
            container = open_container(self.files[0].path)
        with container:
            with self._reading():
                stream = _picture_stream(container)
            yield container, stream

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.files[0].reading():
            try:
                yield
            except av.FFmpegError as error:
                if isinstance(error, MemoryError | PermissionError):
                    raise
                raise Unreadable(f"it is damaged or cut short ({error.strerror})") from error


def _picture_stream(container: InputContainer) -> VideoStream:
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise Unreadable("it has no video")
    stream = next((stream for stream in streams if stream.disposition & Disposition.default), streams[0])
    if stream.cctx is None:
        raise Unreadable("its codec is not supported; export it as H.264")
    if stream.cctx.codec_tag in ("dvh1", "dvhe"):
        raise Unreadable("it is HDR in Dolby Vision alone; export it as HDR10, HLG or standard range")
    stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", _DECODER_THREADS
    return stream


def _fraction(stored: av.AVRational, if_unset: Fraction | int) -> Fraction:
    return Fraction(stored.num, stored.den) if stored else Fraction(if_unset)


def _rising(stamps: Sequence[int], last_duration: int) -> "array[int]":
    """The start of each frame and the end of the last. A stamp that is out of order follows the one before."""
    times = array("q", sorted(stamps) if len(set(stamps)) == len(stamps) else stamps)
    for number in range(1, len(times)):
        if times[number] <= times[number - 1]:
            times[number] = times[number - 1] + (last_duration if stamps[-1] == stamps[0] else 1)
    times.append(times[-1] + last_duration)
    return times
