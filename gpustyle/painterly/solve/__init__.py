"""From a source and a target to strokes."""
