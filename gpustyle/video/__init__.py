"""Painting clips."""
