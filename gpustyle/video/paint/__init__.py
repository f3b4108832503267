"""Painting one shot, so that the paint moves with the scene."""

from gpustyle.video.paint.shot import ShotPainter, Span

__all__ = ["ShotPainter", "Span"]
