"""Matrix products that do not depend on the order of their sums, which a CPU changes with its number of threads.

Large products take operands so coarse that float32 holds every partial sum exactly. Small ones use `product`.
"""

from torch import Tensor

SUMS_IN_ANY_ORDER = {"cpu": True, "cuda": False, "mps": False}


def snapped(values: Tensor, bits: int) -> Tensor:
    """Rounded to this many binary places."""
    shift = 1.5 * 2 ** (23 - bits)  # adding it pushes the rest out of a float32
    return values.add(shift).sub_(shift)


def widened(values: Tensor) -> Tensor:
    """In double precision on a CPU. What the order of a sum changes there is lost when it goes back to float32."""
    return values.double() if SUMS_IN_ANY_ORDER[values.device.type] else values


def product(left: Tensor, right: Tensor) -> Tensor:
    return (widened(left) @ widened(right)).float()
