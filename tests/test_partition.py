"""Shares of work, cores and launchers, without MPI."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpubn.parallel import ranks
from gpubn.parallel.launcher import launch
from gpubn.parallel.partition import Load, Parts, assign, cut_by_weight, imbalance, parts_between


def shares(load, n_ranks, balance):
    parts, owner = assign(load, n_ranks, balance)
    return [Parts(*(field[owner == rank] for field in parts)) for rank in range(n_ranks)]


def seconds(load, parts):
    return (load.seconds[parts.item] * (parts.end - parts.first) / load.pieces[parts.item]).sum()


@given(st.integers(0, 30), st.integers(1, 40), st.sampled_from(["weighted", "block", "none"]), st.integers(0, 99))
def test_every_piece_goes_to_one_rank(n_items, n_ranks, balance, seed):
    rng = np.random.default_rng(seed)
    pieces = rng.integers(0, 6, n_items)
    load = Load(pieces * rng.pareto(1, n_items), pieces, rng.integers(0, 4, n_items), np.sort(rng.random(n_items)))
    found = [
        (i, p)
        for parts in shares(load, n_ranks, balance)
        for i, *span in zip(*parts, strict=True)
        for p in range(*span)
    ]
    assert sorted(found) == [(item, piece) for item in range(n_items) for piece in range(pieces[item])]


@given(st.integers(1, 30), st.integers(1, 40), st.integers(0, 99))
def test_contiguous_cuts_cover_every_piece_in_order(n_items, n_shares, seed):
    rng = np.random.default_rng(seed)
    pieces = rng.integers(0, 6, n_items)
    cuts = cut_by_weight(pieces * rng.pareto(1, n_items), pieces, n_shares)
    spans = [span for pair in itertools.pairwise(cuts) for span in zip(*parts_between(pieces, *pair), strict=True)]
    found = [(item, piece) for item, first, end in spans for piece in range(first, end)]
    assert found == [(item, piece) for item in range(n_items) for piece in range(pieces[item])]


def test_a_heavy_item_is_split():
    pieces = np.array([10, 100_000, 10, 10])
    load = Load.of(pieces * 1e-3, pieces)
    found = {
        name: imbalance(np.array([seconds(load, p) for p in shares(load, 8, name)])) for name in ("weighted", "block")
    }
    assert found["weighted"] < 0.002
    assert found["block"] == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize(
    ("others", "expected"),
    [([], 8), ([range(8)], 4), ([range(8)] * 2, 2), ([range(8, 16)], 8), ([range(4)], 6), ([range(8)] * 20, 1)],
)
def test_ranks_split_the_cores_that_they_share(monkeypatch, others, expected):
    monkeypatch.setattr(ranks, "usable_cores", lambda: frozenset(range(8)))
    monkeypatch.setattr(ranks.Ranks, "from_node", lambda _, mine: [mine, *others])
    assert ranks.Ranks().share_of_cores() == expected


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1)),  # a batch script
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "8"}, (3, 8)),
        ({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "8", "SLURM_PTY_PORT": "1"}, (0, 1)),
        ({"PMI_RANK": "0", "PMI_SIZE": "8", "SLURM_PTY_PORT": "1"}, (0, 1)),
        ({"PMI_RANK": "1", "PMI_SIZE": "2", "MPI_LOCALNRANKS": "2", "SLURM_PTY_PORT": "1"}, (1, 2)),
        (
            {
                "OMPI_COMM_WORLD_RANK": "5",
                "OMPI_COMM_WORLD_SIZE": "6",
                "SLURM_PROCID": "1",
                "SLURM_STEP_NUM_TASKS": "2",
            },
            (5, 6),
        ),
    ],
)
def test_what_launchers_say(monkeypatch, environment, expected):
    monkeypatch.setattr("os.environ", environment)
    assert launch()[:2] == expected
