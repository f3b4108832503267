"""How the scene moves between two frames.

A flow is [3, h, w]: from each pixel of one frame, the steps across and down to its place in another, and the doubt in
them, all in pixels. A scene is a frame at that small size, RGB [3, h, w].
"""

import functools
import math

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Size
from gpustyle.ops.colour import to_luma
from gpustyle.ops.sampling import Pyramid, blur, constant, coordinates, displaced, resize

LEAST_SIDE = 16  # the estimator needs room for its patches
MOVING = 1.3  # a camera stands, unless its motion cuts the usual step by this factor
SAMPLES = 1500  # of a flow, to which the camera is fitted
TRUSTED = 0.5  # pixels by which the flows of the two directions may disagree
BETTER, FAINT = 1.5, 0.001  # own motion must cut the squared error by this factor, where that is over FAINT²
CLEAN = 0.002  # a usual error beyond this is the sensor's noise


def scene_size(size: Size, most_pixels: float) -> Size:
    scale = min(math.sqrt(most_pixels / math.prod(size)), 1)
    return max(round(size[0] * scale), LEAST_SIDE), max(round(size[1] * scale), LEAST_SIDE)


def quarter(image: Tensor) -> Tensor:  # [C, h, w]
    """The size of maps that change slowly from place to place."""
    return resize(image, tuple(-(-side // 4) for side in image.shape[1:]))


def estimate(first: np.ndarray, second: np.ndarray) -> np.ndarray:  # uint8 RGB [h, w, 3] each -> [2, 2, h, w]
    """The steps from the first to the second, and back. It runs on the host, in any thread."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_MEDIUM)
    estimator.setFinestScale(0)
    estimator.setPatchStride(5)
    estimator.setGradientDescentIterations(12)
    estimator.setVariationalRefinementIterations(3)
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (first, second)]
    found = [estimator.calc(start, end, None) for start, end in (greys, greys[::-1])]  # type: ignore[call-overload]
    return np.stack(found).transpose(0, 3, 1, 2).copy()


def flows_between(first: Tensor, second: Tensor, estimated: Tensor) -> tuple[Tensor, Tensor]:
    """From the first scene to the second, and back."""
    cameras = _cameras(estimated[1])
    own = _own_motion(estimated[1], cameras[1], *blur(torch.cat([to_luma(second), to_luma(first)])).split(1))
    # Either direction's mask is wide enough to serve the other.
    forth, back = torch.lerp(cameras, estimated, own)
    return _with_doubt(forth, back), _with_doubt(back, forth)


def chained(first: Tensor, then: Tensor) -> Tensor:
    return displaced(then, first[:2]).add_(first)


def overshoot(flow: Tensor) -> Tensor:  # -> [1, h, w]
    """How far each step ends outside the frame."""
    half = constant((flow.shape[2] / 2, flow.shape[1] / 2), 3, flow.device)
    return (flow[:2] + _offsets(flow.shape[1:], flow.device)).abs_().sub_(half).amax(0, keepdim=True).clamp_(min=0)


def _own_motion(steps: Tensor, camera: Tensor, start: Tensor, end: Tensor) -> Tensor:  # [2, h, w] each, and lumas
    """1 where a place is seen to move by itself. The rest moves with the camera, or noise would stir it."""
    # A change of light on a smooth slope would pass for motion, so only the errors' fine shapes count.
    errors = Pyramid(torch.cat([displaced(end, each).sub_(start) for each in (camera, steps)])).band(0, 3).square_()
    by_camera, by_itself = blur(Pyramid(errors).octave(2), 2)
    noise = by_itself.median().sub_(CLEAN**2).clamp_(min=0)
    evidence = by_camera.sub_(by_itself + noise, alpha=BETTER).div_(by_itself.add_(FAINT**2)).clamp_(0, 1)
    return resize(blur(evidence[None], 4).mul_(5).clamp_(max=1), steps.shape[1:])


def _cameras(back: Tensor) -> Tensor:  # [2, h, w] -> [2, 2, h, w]
    """The affine motion that most of the scene has, forth and back."""
    offsets, spacing = _offsets(back.shape[1:], back.device), max(round(math.sqrt(back[0].numel() / SAMPLES)), 1)
    sampled = torch.cat([each[:, spacing // 2 :: spacing, spacing // 2 :: spacing] for each in (back, offsets)])
    found, places = np.split(F.pad(sampled.flatten(1).T.cpu().double(), (0, 1), value=1).numpy(), [2], 1)
    fit = np.vstack([np.zeros((2, 2)), np.median(found, 0)])
    for spread in 2, 1, 0.5, 0.25, 0.12:
        weighted = places / (1 + np.square((places @ fit - found) / spread).sum(1, keepdims=True)) ** 2
        fit = np.linalg.solve(weighted.T @ places + 1e-9 * np.eye(3), weighted.T @ found)
    standing, moving = (np.median(np.linalg.norm(each, axis=1)) for each in (found, found - places @ fit))
    if standing <= MOVING * moving + 0.005:
        return back.new_zeros(2, *back.shape)
    backwards = np.eye(3) + np.pad(fit, ((0, 0), (0, 1)))
    fits = torch.from_numpy(np.stack([np.linalg.pinv(backwards), backwards]) - np.eye(3))[..., :2, None, None]
    by_x, by_y, shift = fits.float().to(back.device).unbind(1)
    return shift.addcmul(by_x, offsets[0, :1]).addcmul(by_y, offsets[1, :, :1])


def _with_doubt(steps: Tensor, reverse: Tensor) -> Tensor:
    x, y = displaced(reverse, steps).add_(steps)
    return torch.cat([steps, x.square_().addcmul_(y, y).sqrt_().sub_(TRUSTED).clamp_(min=0)[None]])


@functools.lru_cache(4)
def _offsets(size: torch.Size, device: torch.device) -> Tensor:  # [2, h, w], from the middle of the frame
    return coordinates(size[0], size[1], device) - constant(((size[1] - 1) / 2, (size[0] - 1) / 2), 3, device)
