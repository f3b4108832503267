"""Painting clips."""

from importlib.util import find_spec

from gpustyle.errors import missing_extra

if not (find_spec("av") and find_spec("cv2")):
    raise missing_extra("video", "video")
