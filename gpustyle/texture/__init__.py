"""Sample to texture. Both methods decide, for each output pixel, which sample pixel it copies: its source.

Shapes: B textures of a batch, S sites being updated, D neighbours of a site, C candidates for a site.
"""
