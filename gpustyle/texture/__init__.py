"""Sample to texture. Both methods decide which part of the sample each part of the output copies: its source.

No number of threads can change a texture. Sums and matrix products take only whole numbers, and stay under 2^24 in
floats. No inexact product is given as `alpha`, which a CPU may fuse with the addition in only some elements.

Shapes: B textures of a batch, S sites being updated, D neighbours of a site, C candidates for a site.
"""
