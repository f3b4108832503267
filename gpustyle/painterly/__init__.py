"""Repainting a photo from a painting. `solve.py` is the method on one screen."""
