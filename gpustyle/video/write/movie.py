"""Writing an MP4, MOV or WebM."""

import functools
import heapq
import itertools
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av import Packet, VideoFrame, VideoStream
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from gpustyle.images.atomic import atomic_write
from gpustyle.images.picture import Size
from gpustyle.video.clip import Clip
from gpustyle.video.colour import EXACT
from gpustyle.video.read.movie import open_container
from gpustyle.video.transparency import on_white
from gpustyle.video.write.codecs import CONTAINERS
from gpustyle.video.write.sound import sound_packets
from gpustyle.video.write.writer import AddFrame, MissingPiece

_PIXELS_PER_THREAD, _MOST_THREADS = 250_000, 16
_ANONYMOUS = {"fflags": "+bitexact"}  # no date, version or random identifier


class MovieWriter:
    def __init__(self, path: Path, clip: Clip, size: Size, is_resized: bool) -> None:
        self._path, self._clip, self._container = path, clip, CONTAINERS[path.suffix.lower()]
        container, (height, width) = self._container, size
        if is_resized and max(size) % 2 == 0:  # the short side was rounded anyway
            height, width = height - height % 2 or 1, width - width % 2 or 1
        self.size = height, width
        self._codec = container.odd_codec if height % 2 or width % 2 else container.codec
        if self._codec != container.codec:
            warnings.warn(
                f"{width} x {height} is an odd size, so {path} is {self._codec.name}, which some editors cannot open; "
                f"for plain {container.codec.name}, give an even --size",
                stacklevel=1,
            )
        if clip.has_alpha:
            warnings.warn(f"{path} has a white background; a GIF or a folder keeps transparency", stacklevel=1)

    @contextmanager
    def piece(self, folder: Path, first: int) -> Iterator[AddFrame]:
        """Its frames come at an even rate. They get their true times when the pieces are joined."""
        with atomic_write(folder / f"{first:012d}") as partial, self._opened(partial, {}) as movie:
            stream, reformatter, numbers = self._add_stream(movie), VideoReformatter(), itertools.count()

            def add(pixels: np.ndarray) -> None:
                frame = self._coded(pixels, reformatter)
                frame.pts = next(numbers)
                movie.mux(stream.encode(frame))

            yield add
            movie.mux(stream.encode(None))

    def join(self, folder: Path, progress: Callable[[float], None]) -> None:
        survey, pieces = self._clip.survey, sorted(folder.glob("[0-9]*"))
        if not pieces:
            raise MissingPiece(self._path)
        # With its index first, an MP4 plays while it downloads.
        options = {"movflags": "+faststart", "movie_timescale": str(survey.tick.denominator)}
        with atomic_write(self._path) as partial, self._opened(partial, options) as movie, ExitStack() as stack:
            with open_container(pieces[0]) as piece:
                stream = movie.add_stream_from_template(piece.streams.video[0], opaque=True, time_base=survey.tick)
            stream.cctx.framerate = self._rate
            tracks = [self._timed_packets(pieces, stream, progress)]
            if survey.has_sound:
                tracks += stack.enter_context(sound_packets(self._clip.reader.files[0], movie, self._container))
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
                movie.mux(packet)

    @functools.cached_property
    def _rate(self) -> Fraction:
        return Fraction(self._clip.rate).limit_denominator(1001) or Fraction(1)

    def _opened(self, path: Path, options: dict[str, str]) -> av.container.OutputContainer:
        muxer = self._container.muxer
        options = _ANONYMOUS | ({} if muxer == "webm" else options)
        return av.open(str(path), "w", muxer, container_options=options)

    def _add_stream(self, movie: av.container.OutputContainer) -> VideoStream:
        coding = self._clip.survey.coding
        stream: Any = movie.add_stream(self._codec.encoder, self._rate, dict(self._codec.options))
        (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = self.size, self._codec.layout
        stream.cctx.colorspace, stream.cctx.color_range, stream.cctx.color_primaries, stream.cctx.color_trc = coding
        stream.cctx.sample_aspect_ratio = Fraction(1)
        # The number of threads changes an encoder's choices, so it does not follow the machine.
        stream.cctx.thread_type = "FRAME"
        stream.cctx.thread_count = min(math.ceil(math.prod(self.size) / _PIXELS_PER_THREAD), _MOST_THREADS)
        return stream

    def _coded(self, pixels: np.ndarray, reformatter: VideoReformatter) -> VideoFrame:
        pixels, coding = on_white(pixels[: self.size[0], : self.size[1]]), self._clip.survey.coding
        frame = VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24")
        frame.colorspace, frame.color_range = coding.matrix, ColorRange.JPEG
        method = Interpolation.BICUBIC | EXACT
        return reformatter.reformat(
            frame, format=self._codec.layout, interpolation=method, dst_color_range=coding.range, threads=1
        )

    def _timed_packets(
        self, pieces: list[Path], stream: VideoStream, progress: Callable[[float], None]
    ) -> Iterator[Packet]:
        survey, spans = self._clip.survey, itertools.pairwise(self._clip.survey.times)
        for number, path in enumerate(pieces):
            progress(number / len(pieces))
            with open_container(path) as piece:
                for packet in filter(lambda packet: packet.size, piece.demux()):
                    start, end = next(spans)
                    packet.stream, packet.time_base = stream, survey.tick
                    packet.pts, packet.dts, packet.duration = start, start, end - start
                    yield packet
        if next(spans, None):
            raise MissingPiece(self._path)
