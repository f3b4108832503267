import torch
from scipy.optimize import linear_sum_assignment

from gpustyle.ops.transport import transported


def cost(points, others):
    """Of the optimal pairing."""
    distances = torch.cdist(points, others).square().cpu().numpy()
    return distances[linear_sum_assignment(distances)].mean()


def test_points_reach_the_goal_by_about_the_shortest_way(device):
    points, goal = (0.1 * torch.randn(2, 300, 3, generator=torch.Generator().manual_seed(0))).to(device)
    goal[:100] += 0.4
    moved = transported(points, goal, 8)
    assert cost(moved, goal) < 0.03 * cost(points, goal)
    assert (moved - points).square().sum(1).mean() < 1.1 * cost(points, goal)


def test_points_that_are_there_already_stay(device):
    points = torch.rand(100, 5, generator=torch.Generator().manual_seed(0)).to(device)
    torch.testing.assert_close(transported(points, points.flip(0), 3), points, atol=1e-4, rtol=0)
