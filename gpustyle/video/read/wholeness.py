"""Decoding all of a movie, and refusing one that is damaged or cut short."""

from collections.abc import Iterator
from pathlib import Path

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer

from gpustyle.images.decode.refusal import Unreadable

_EBML, _SEGMENT = b"\x1aE\xdf\xa3", b"\x18S\x80g"


class Wholeness:
    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._count = 0
        self.done = 0.0  # the share of the file

    def frames(self) -> Iterator[VideoFrame]:
        """The sound is decoded too, so that nothing is left to fail after the painting."""
        container, stream = self._container, self._stream
        packets = 0
        try:
            for packet in container.demux():
                if packet.is_corrupt:
                    raise self._damage()
                self.done = max(self.done, (packet.pos or 0) / (container.size or 1))
                if packet.stream is stream:
                    packets += packet.size > 0
                    yield from map(self._counted, stream.decode(packet))
                elif packet.stream and packet.stream.type == "audio" and packet.stream.cctx:
                    packet.decode()
        except av.InvalidDataError as error:
            raise self._damage() from error
        # Cut between two packets, a file just seems to end.
        if "mov" in container.format.name and packets < len(stream.index_entries):
            raise self._damage()
        if (container.size or 0) < _stated_size(Path(container.name)):
            raise self._damage()

    def _counted(self, frame: VideoFrame) -> VideoFrame:
        if frame.is_corrupt:
            raise self._damage()
        self._count += 1
        return frame

    def _damage(self) -> Unreadable:
        return Unreadable(f"it is damaged or cut short, near frame {self._count}")


def _stated_size(path: Path) -> int:
    """How long a WebM or an AVI says that it is. One that was recorded live does not say, and gives 0."""
    with path.open("rb") as file:
        start = file.read(128)
    if start.startswith(b"RIFF"):
        return 0 if start[4:8] == b"\xff" * 4 else 8 + int.from_bytes(start[4:8], "little")
    _, found, rest = start.partition(_SEGMENT)
    if not (start.startswith(_EBML) and found and rest):
        return 0
    length = 9 - rest[0].bit_length()  # of the number, whose leading zeros say so
    unknown = 2 ** (7 * length) - 1
    size = int.from_bytes(rest[:length]) & unknown
    return 0 if size == unknown else len(start) - len(rest) + length + size
