"""Image analogies: the output is to the targets as the example is to the sources."""
