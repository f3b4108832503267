"""Decoding all of a movie, and refusing one that is damaged or cut short."""

from collections.abc import Iterator

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer

from gpustyle.images.decode.refusal import Unreadable

_SLACK_SECONDS = 0.25  # by which a whole file may end before the time that it states


class Wholeness:
    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._count = 0
        self.done = 0.0  # the share of the file

    def frames(self) -> Iterator[VideoFrame]:
        """The sound is decoded too, so that nothing is left to fail after the painting."""
        container, stream = self._container, self._stream
        packets, seconds = 0, 0.0
        try:
            for packet in container.demux():
                if packet.is_corrupt:
                    raise self._damage()
                if packet.pts is not None:
                    seconds = max(seconds, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                self.done = max(self.done, (packet.pos or 0) / (container.size or 1))
                if packet.stream is stream:
                    packets += packet.size > 0
                    yield from map(self._counted, stream.decode(packet))
                elif packet.stream.type == "audio" and packet.stream.codec_context:
                    packet.decode()
        except av.InvalidDataError as error:
            raise self._damage() from error
        if "mov" in container.format.name:
            is_short = packets < len(stream.index_entries)
        else:
            is_short = seconds + _SLACK_SECONDS < (container.duration or 0) / av.time_base
        if is_short:
            raise self._damage()

    def _counted(self, frame: VideoFrame) -> VideoFrame:
        if frame.is_corrupt:
            raise self._damage()
        self._count += 1
        return frame

    def _damage(self) -> Unreadable:
        return Unreadable(f"it is damaged or cut short, near frame {self._count}")
