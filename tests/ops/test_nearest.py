import pytest
import torch

from gpustyle.ops.exact import snapped
from gpustyle.ops.nearest import FullSearch, GroupedSearch, smallest


def points(count, seed, device, dimensions=12):
    """Like patch descriptors: at most about 1 long, in whole steps, and the first components vary most."""
    spread = 0.25 / torch.arange(1, dimensions + 1)
    return snapped(torch.randn(count, dimensions, generator=torch.Generator().manual_seed(seed)) * spread, 9).to(device)


def distances(queries, bank):
    return (queries[:, None].double() - bank.double()).square().sum(2)


@pytest.mark.parametrize(("queries", "entries", "count"), [(1, 1, 1), (37, 5, 15), (300, 4001, 15)])
def test_exact_search_equals_brute_force(device, queries, entries, count):
    queries, bank = points(queries, 0, device), points(entries, 1, device)
    penalty = points(entries, 2, device)[:, 0].abs()
    truth = distances(queries, bank) + penalty
    found = FullSearch(bank, count, penalty)(queries)
    torch.testing.assert_close(truth.gather(1, found), truth.sort().values[:, :count], atol=1e-5, rtol=0)


def test_ties_go_to_the_lowest_index(device):
    bank = torch.tensor([[0.5], [0.1], [0.1], [0.5], [0.1]], device=device).repeat(40, 1)
    assert FullSearch(bank, 4)(torch.zeros(1, 1, device=device)).tolist() == [[1, 2, 4, 6]]


def test_inexact_search_always_finds_the_very_nearest(device):
    queries, bank = points(200, 0, device), points(3001, 1, device)
    assert torch.equal(FullSearch(bank, 8, exact=False)(queries)[:, 0], distances(queries, bank).argmin(1))


def test_a_later_penalty_counts_as_one_given_at_the_start(device):
    queries, bank = points(200, 0, device), points(3001, 1, device)
    uses, search = (bank[:, 1] > 0).float(), FullSearch(bank, 8, exact=False)
    search.penalise(uses, 0.5)
    assert torch.equal(search(queries), FullSearch(bank, 8, 0.5 * uses, exact=False)(queries))


@pytest.mark.parametrize(("queries", "entries"), [(1, 20_000), (3000, 20_000), (500, 7), (500, 333)])
def test_grouped_search_is_within_five_percent_of_exact(device, queries, entries):
    queries, bank = points(queries, 0, device), points(entries, 1, device)
    found = GroupedSearch.fit(queries, bank, 15)(queries)
    truth = torch.cdist(queries, bank)
    assert all(len(set(row)) == min(15, entries) for row in found.tolist())
    assert truth.gather(1, found).mean() <= 1.05 * truth.sort().values[:, :15].mean()


def test_a_query_gets_the_same_answer_in_any_company(device):
    queries, bank = points(1000, 0, device), points(5000, 1, device)
    search = GroupedSearch.fit(queries, bank, 5)
    assert torch.equal(search(queries)[100:170], search(queries[100:170]))
    assert torch.equal(search(queries), search(queries, may_wait=True))


@pytest.mark.parametrize(("width", "count"), [(1, 1), (40, 1), (40, 15), (40, 40), (3000, 15), (3000, 3000)])
def test_the_smallest_scores_equal_a_stable_sort(device, width, count):
    scores = torch.randint(-20, 20, (3, 7, width), generator=torch.Generator().manual_seed(0)).float().to(device)
    assert torch.equal(smallest(scores, count), scores.argsort(stable=True)[..., :count])
