"""Tensors in, tensors out. Nothing here knows of files or settings."""
