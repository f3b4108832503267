"""The record of how an output was made: JSON in one property of the file's XMP."""

import json
import os
from typing import Any
from xml.etree import ElementTree

from gpustyle.errors import GpustyleError
from gpustyle.images.paths import user_path

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACE = "urn:gpustyle:record:1"
_PACKET = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{}<?xpacket end="w"?>'


def record_to_xmp(record: dict[str, Any]) -> bytes:
    packet = ElementTree.Element("x:xmpmeta", {"xmlns:x": "adobe:ns:meta/"})
    graph = ElementTree.SubElement(packet, "rdf:RDF", {"xmlns:rdf": _RDF})
    description = ElementTree.SubElement(graph, "rdf:Description", {"rdf:about": "", "xmlns:gpustyle": _NAMESPACE})
    ElementTree.SubElement(description, "gpustyle:record").text = json.dumps(record)
    return _PACKET.format(ElementTree.tostring(packet, "unicode")).encode()


def read_record(path: str | os.PathLike[str]) -> dict[str, Any] | None:
    """The record in an output, or None for a picture that has none."""
    from gpustyle.images import vips
    from gpustyle.images.decode import decode_file

    with vips.letting_go():
        xmp = vips.field(decode_file(user_path(path), os.fspath(path), header_only=True).image, vips.XMP)
    if xmp is None or _NAMESPACE.encode() not in xmp:
        return None
    try:
        record = json.loads(ElementTree.fromstring(xmp).findtext(f".//{{{_NAMESPACE}}}record", ""))
    except (ElementTree.ParseError, ValueError):
        record = None
    if not isinstance(record, dict):
        raise GpustyleError(f"cannot read the settings in {path}: they are damaged")
    return record
