"""What one solve hands on to the next."""

import numpy as np
import torch

from gpustyle import Painter
from gpustyle.images.picture import open_picture
from gpustyle.ops.window import Window
from gpustyle.painterly.history import History
from gpustyle.painterly.target.photo import Photo


def swatches_of(photo):
    return Photo(photo, Window(0, 0, *photo.shape[1:]), photo.shape[1], 0).swatches


def flow_of(across, doubt=0.0, device="cpu"):
    return torch.tensor([across, 0, doubt], device=device)[:, None, None].expand(-1, 180, 200).contiguous()


def test_strokes_follow_the_flow_as_far_as_leaving_them_costs(photo, painting, quick, device):
    painter, swatches = Painter(painting, **quick), swatches_of(photo.to(device))

    def sources(left, history):
        return painter.paint_frame(open_picture(photo[..., left : left + 200], "frame"), history).plan.sources()[1]

    before = sources(0, first := History(swatches, flow_of(0.0, device=device), 0, {}))[..., 13:]
    shares = []
    for cost, earlier in (0, {}), (0, first.later), (100, first.later):
        after = sources(13, History(swatches, flow_of(13.0, device=device), cost, earlier))[..., :-13]
        shares.append(float(((after - before).abs().amax(0) < 1).float().mean()))
    assert shares[0] + 0.05 < shares[1] < shares[2] - 0.1 and shares[2] > 0.5


def test_the_palette_is_the_shots_and_not_the_frames(photo, painting, quick, device):
    painter, swatches, covered = Painter(painting, **quick), swatches_of(photo.to(device)), photo.clone()
    covered[..., 100:] = torch.tensor([0.9, 0.2, 0.1])[:, None, None]

    def hues(result):
        return result.plan.target.paint.image[1:, :, :60]

    alone = [hues(painter(each)) for each in (photo, covered)]
    pictures = (open_picture(each, "frame") for each in (photo, covered))
    held = [hues(painter.paint_frame(each, History(swatches, flow_of(0.0), 0, {}))) for each in pictures]
    assert (held[0] - held[1]).abs().mean() < 0.1 * (alone[0] - alone[1]).abs().mean()


def test_a_face_that_is_missed_is_remembered_until_the_flow_loses_it(photo):
    nobody = torch.tensor([0.0, 0, 1, 1, 0])[:, None].repeat(1, 4)
    seen, swatches = nobody.clone(), swatches_of(photo)
    seen[:, 0] = torch.tensor([100, 90, 30, 40, 0.9])
    moved, lost = (History(swatches, flow_of(5.0, doubt), 0, {"faces": seen}) for doubt in (0, 40))
    assert np.allclose(moved.faces(nobody, (180, 200))[:, 0], [95, 90, 30, 40, 0.9], atol=0.01)
    assert lost.faces(nobody, (180, 200))[4].max() < 0.7
    assert (moved.faces(seen, (180, 200))[4] > 0).sum() == 1
