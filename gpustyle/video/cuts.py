"""Finding where one shot ends and the next begins."""

from collections import deque

import cv2
import numpy as np

THUMBNAIL = (48, 64)  # whatever the clip's shape
LONGEST_FLASH = 4  # frames
CUT = 0.45  # the least unlikeness across one


class CutFinder:
    """A cut is where no frame just before is like any just after. A flash passes, and so the scene is found again."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=LONGEST_FLASH + 1)
        self._count = 0
        self._cuts: list[int] = []

    def add(self, thumbnail: np.ndarray) -> None:  # [h, w, 3], uint8
        look = cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), 1.5)
        look = (look - look.mean()) / (look.std() + 4)
        for back, earlier in enumerate(reversed(self._recent), 1):
            is_alike = np.abs(look - earlier).mean() < CUT
            if back == 1 and not is_alike:
                self._cuts.append(self._count)
            while is_alike and self._cuts and self._cuts[-1] > self._count - back:
                self._cuts.pop()
        self._recent.append(look)
        self._count += 1

    def finish(self) -> list[int]:
        """The first frame of each shot but the first."""
        return self._cuts
