"""Finding where one shot ends and the next begins."""

import itertools
from collections import deque

import cv2
import numpy as np

THUMBNAIL = (48, 64)  # whatever the clip's shape
LONGEST_FLASH = 4  # frames

# A change is what motion leaves unexplained, as a share of the frames' contrast. Unrelated scenes differ by 0.7 to 1.
_LEAST_CUT, _SURE_CUT, _UNRELATED = 0.18, 0.65, 0.55
_OVER_USUAL = 1.5  # how far a cut must stand above the changes around it
_REACH = LONGEST_FLASH + 1
_PAN = np.array([16, 10])  # the most that is followed, across and down
_PAN_DOUBT = 1.5  # among so many pans, one fits a little by chance
_GRID = np.dstack(np.meshgrid(*map(np.arange, THUMBNAIL[::-1]))).astype(np.float32)


class CutFinder:
    """A cut is where no frame just before is like any just after. After a flash, the scene is found again."""

    def __init__(self) -> None:
        self._looks: deque[np.ndarray] = deque(maxlen=2 * _REACH)
        self._changes: deque[float] = deque(maxlen=2 * _REACH)  # from the frame before each of those
        self._count = 0
        self._cuts: list[int] = []
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(12)
        self._flow.setPatchStride(6)

    def add(self, thumbnail: np.ndarray) -> None:  # [h, w, 3], uint8
        look = cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), 0.8)
        look = (look - look.mean()) / (look.std() + 3)  # so that exposure counts for little, and noise in the dark too
        self._changes.append(self._change(self._looks[-1], look) if self._looks else 0)
        self._looks.append(look)
        self._count += 1
        self._judge(self._count - _REACH)

    def finish(self) -> list[int]:
        """The first frame of each shot but the first."""
        for number in range(self._count - _REACH + 1, self._count):
            self._judge(number)
        return self._cuts

    def _judge(self, number: int) -> None:
        here = number - self._count + len(self._looks)
        if number < 1 or self._changes[here] < _LEAST_CUT:
            return
        # The largest two of the others may be cuts themselves, or the other end of a flash.
        usual = [0, 0, 0, *sorted(change for at, change in enumerate(self._changes) if at != here)][-3]
        for before, after in itertools.product(range(here)[::-1], range(here, len(self._looks))):
            # Frames further apart differ more anyway, up to a point.
            most = _SURE_CUT if after - before == 1 else min(_UNRELATED, 0.8 * self._changes[here])
            least = min(_LEAST_CUT + _OVER_USUAL * usual * (after - before), most)
            if after - before <= _REACH and self._change(self._looks[before], self._looks[after]) < least:
                return
        self._cuts.append(number)

    def _change(self, before: np.ndarray, after: np.ndarray) -> float:  # each [h, w, 3]
        change = float(np.abs(after - before).mean())
        if change < _LEAST_CUT / 3:
            return change
        grey_before, grey_after = ((look.mean(2) * 45 + 128).clip(0, 255).astype(np.uint8) for look in (before, after))
        # Where the middle was before. A pan may be too fast for flow alone.
        middle = grey_after[_PAN[1] : -_PAN[1], _PAN[0] : -_PAN[0]]
        pan = cv2.minMaxLoc(cv2.matchTemplate(grey_before, middle, cv2.TM_CCOEFF_NORMED))[3] - _PAN
        for points, doubt in (_GRID, 1), (_GRID + pan.astype(np.float32), _PAN_DOUBT):
            flow = self._flow.calc(grey_after, _sampled(grey_before, points), None)  # type: ignore[call-overload]
            was_seen = ((points >= 0) & (points < THUMBNAIL[::-1])).all(axis=2)
            change = min(change, doubt * float(np.abs(after - _sampled(before, points + flow))[was_seen].mean()))
            if change < _LEAST_CUT:
                break
        return change


def _sampled(image: np.ndarray, points: np.ndarray) -> np.ndarray:  # points: [h, w, 2], x then y
    return cv2.remap(image, points[..., 0], points[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
