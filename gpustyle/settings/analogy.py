"""The settings of `analogy`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from gpustyle.errors import GpustyleError
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import WEIGHT, ImageSetting, check_values, setting


@dataclass(frozen=True, kw_only=True)
class AnalogySettings(CommonSettings):
    task: ClassVar[str] = "analogy"

    guide: ImageSetting = setting(
        None,
        "SOURCE lines up with the example, and TARGET with the output. A weight is 1 unless given.",
        columns=("SOURCE", "TARGET", WEIGHT),
    )
    cyclic: bool = setting(False, "Make the output tile. The targets should tile too.")
    evenness: float = setting(1.0, "How firmly all of the example is used.", within=(0, 10))
    feather: int | None = setting(
        None, "Pixels over which a seam fades. By default 3, or 1 for a plain filter.", within=(1, 8)
    )

    candidates: int = setting(2, "Nearest patches that each block is offered.", within=(1, 16), advanced=True)
    rounds: int = setting(
        2, "Times that each level is solved. Coarse ones get twice as many.", within=(1, 8), advanced=True
    )
    iterations: int = setting(3, "Iterations of belief propagation.", within=(1, 8), advanced=True)
    seam_cost: float = setting(
        1.5, "Weight of neighbours that differ where they overlap.", within=(0, 100), advanced=True
    )
    break_cost: float = setting(0.003, "The price of any seam at all.", within=(0, 100), advanced=True)
    repeat_cost: float = setting(0.01, "The price of two neighbours with one patch.", within=(0, 100), advanced=True)

    @classmethod
    def resolve(cls, **values: Any) -> Self:
        return cls(**check_values(cls, values))

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.guide:
            raise GpustyleError("an analogy needs a guide: a source that lines up with the example, and a target")
        if not any(weight for *_, weight in self.guide):
            raise GpustyleError("every guide's weight is 0, so nothing says what goes where")
