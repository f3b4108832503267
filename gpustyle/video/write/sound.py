"""A clip's sound tracks, copied into a movie, or converted if it cannot hold them."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from av import AudioStream, Packet
from av.container import InputContainer, OutputContainer

from gpustyle.images.input_file import InputFile
from gpustyle.video.read.movie import open_container
from gpustyle.video.write.codecs import Container

_SAMPLE_RATE = 48_000
_LEAST_MP3_RATE = 16_000  # that the standard has, and so that an MP4 holds
_BITS_PER_CHANNEL = 96_000  # a second
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}  # that both encoders take. Any other is mixed to stereo


@contextmanager
def sound_packets(file: InputFile, movie: OutputContainer, container: Container) -> Iterator[list[Iterator[Packet]]]:
    """Adds a stream to `movie` for each track, and yields the packets of each."""
    with ExitStack() as stack:

        def opened() -> Any:
            with file.reading():
                return stack.enter_context(open_container(file.path))

        tracks = []
        for number, track in enumerate(opened().streams.audio):
            if track.cctx is None:
                warnings.warn(
                    f"sound track {number + 1} of {file.name} cannot be decoded, and is left out", stacklevel=1
                )
                continue
            source = opened()  # one for each track, so that none waits in memory for another
            codec = track.cctx.codec.canonical_name
            if re.fullmatch(container.copied_sound, codec) and (codec != "mp3" or track.cctx.rate >= _LEAST_MP3_RATE):
                stream: Any = movie.add_stream_from_template(track)
                tracks.append(_copied(source, number, stream))
            else:
                layout = _LAYOUTS.get(track.cctx.channels, "stereo")
                stream = movie.add_stream(container.sound_encoder, _SAMPLE_RATE, layout=layout)
                stream.cctx.bit_rate = _BITS_PER_CHANNEL * stream.cctx.channels
                tracks.append(_converted(source, number, stream))
            stream.disposition = track.disposition
        yield tracks


def _copied(source: InputContainer, number: int, stream: AudioStream) -> Iterator[Packet]:
    for packet in source.demux(audio=number):
        if packet.size:
            packet.stream = stream
            yield packet


def _converted(source: InputContainer, number: int, stream: AudioStream) -> Iterator[Packet]:
    for samples in source.decode(source.streams.audio[number]):
        yield from stream.encode(samples)
    yield from stream.encode(None)
