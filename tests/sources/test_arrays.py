import numpy as np
import pytest
from scipy import sparse

import bellmark as bm

generator = np.random.default_rng(0)
P = generator.dirichlet(np.ones(4), (4, 3)) * (generator.random((4, 3, 4)) < 0.7) + np.eye(4)[0]
P /= P.sum(axis=2, keepdims=True)
PAID = generator.normal(size=P.shape)
R = (P * PAID).sum(axis=2)


def values(P, R, gamma=0.9):
    v = np.zeros(len(R))
    for _ in range(400):
        v = (R + gamma * P @ v).max(axis=1)
    return v


def solved(*arrays, **settings):
    return bm.solve(bm.from_arrays(*arrays, gamma=0.9, **settings)).values


LAYOUTS = {
    "sas": lambda x: x,
    "nested lists": lambda x: x.tolist(),
    "ass": lambda x: x.swapaxes(0, 1),
    "list": lambda x: list(x.swapaxes(0, 1)),
    "sparse list": lambda x: [sparse.csc_matrix(block) for block in x.swapaxes(0, 1)],
    "csr": lambda x: sparse.csr_matrix(x.reshape(12, 4)),
    "coo": lambda x: sparse.coo_array(x.reshape(12, 4)),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_same_values(layout):
    assert solved(layout(P), R) == pytest.approx(values(P, R), abs=1e-6)
    assert solved(layout(P), layout(PAID)) == pytest.approx(values(P, R), abs=1e-6)


def test_a_cube_needs_its_layout():
    cube = np.concatenate([P, P[:, :1]], axis=1)
    rewards = np.column_stack([R, R[:, 0] + 1])
    with pytest.raises(bm.BellmarkError, match="two readings"):
        bm.from_arrays(cube, rewards)
    expected = pytest.approx(values(cube, rewards), abs=1e-6)
    assert solved(cube, rewards, layout="sas") == expected
    assert solved(cube.swapaxes(0, 1), rewards, layout="ass") == expected
    assert solved(list(cube.swapaxes(0, 1)), rewards) == expected


@pytest.mark.parametrize("layout", [np.copy, LAYOUTS["csr"]])
def test_the_model_and_the_users_arrays_are_independent(layout):
    given, rewards, start = layout(P), R.copy(), np.full(4, 0.25)
    mdp = bm.from_arrays(given, rewards, start=start, gamma=0.9)
    for array in (
        *([given.data, given.indices, given.indptr] if sparse.issparse(given) else [given]),
        rewards,
        start,
    ):
        array[:] = 0
    assert bm.solve(mdp).start_value == pytest.approx(values(P, R).mean(), abs=1e-6)


def test_minus_infinity_forbids_an_action():
    forbidden, rewards = P.copy(), R.copy()
    forbidden[1, 2], rewards[1, 2] = 0, -np.inf
    mdp = bm.from_arrays(forbidden, rewards)
    assert np.argwhere(~mdp.allowed).tolist() == [[1, 2]]
    with pytest.raises(bm.BellmarkError, match=r"state '1', action '2'.*sum to 0.*-inf"):
        bm.from_arrays(forbidden, R)


@pytest.mark.parametrize(
    "terminal", [3, [3], ["3"], {3}, [False] * 3 + [True], np.eye(4, dtype=int)[3]]
)
def test_a_terminal_state_stops_paying(terminal):
    stopped, rewards = P.copy(), R.copy()
    stopped[3], rewards[3] = 0, 0
    assert solved(P, R, terminal=terminal) == pytest.approx(values(stopped, rewards), abs=1e-6)
    assert bm.from_arrays(stopped, R, terminal=terminal).start.tolist() == [1 / 3] * 3 + [0]


@pytest.mark.parametrize("start", [2, np.int64(2), "2", ["2"], [0, 0, 1, 0], {2: 1.0}])
def test_ways_to_give_the_start(start):
    mdp = bm.from_arrays(P, R, start=start)
    assert mdp.start.tolist() == [0, 0, 1, 0]
    assert "start" not in mdp.defaults


def test_a_tuple_is_a_label_and_numeric_names_come_before_positions():
    fields = {"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]}
    mdp = bm.from_arrays(P, R, states=fields, start=(1, 0), goal=[(1, 1)])
    assert (mdp.start.argmax(), np.flatnonzero(mdp.goal).tolist()) == (2, [3])
    assert bm.from_arrays(P, R, states=[1, 2, 3, 4], start=1).start[0] == 1


def test_names_and_fields():
    mdp = bm.from_arrays(
        P, R, states={"x": [0, 0, 1, 1], "y": list("abab")}, actions="abc", start=2, goal=(1, "b")
    )
    assert (mdp.states[mdp.start.argmax()], mdp.goal.argmax(), mdp.actions[2]) == ((1, "a"), 3, "c")


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ((P[:, 0], R), {}, r"shape \(4, 4\)"),
        ((P, R.T), {}, "Transpose"),
        (([[[1, 0]], [[0, 0]]], [1, 1]), {"terminal": [0]}, "state '1'.* sum to 0.*forbid"),
        ((P * 0.8, R), {}, "sum to 0.8"),
        ((P, R * np.nan), {}, "reward nan"),
        ((P * np.nan, R), {}, "probability nan"),
        (([[[1.5, -0.5]], [[0, 1]]], [[0], [0]]), {}, "probability -0.5"),
        (([[[1]], [[1, 0]]], R), {}, "rectangular"),
        ((sparse.eye(5, 4), R), {}, "shape"),
        ((sparse.coo_array(P), R), {}, r"shape \(4, 3, 4\). It must"),
        ((P, R), {"layout": "ass"}, 'layout is "sas"'),
        ((P, R), {"start": [1, 0, 0]}, "4 probabilities"),
        ((P, R), {"start": [0.5, 0, 0, 0]}, "sum to 0.5"),
        ((P, R), {"start": -1}, "no state -1"),
        ((P, R), {"terminal": [True]}, "mask terminal"),
        ((P, R), {"states": list("aabc")}, "different names"),
        ((P, R), {"reward_noise": -1}, "at least 0"),
        ((P, R), {"gamma": 1.1}, "gamma must be"),
    ],
)
def test_bad_arrays(arrays, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.from_arrays(*arrays, **settings)


@pytest.mark.parametrize("index", [-1, 4])
def test_damaged_sparse_indices_never_reach_compiled_code(index):
    given = LAYOUTS["csr"](P)
    given.indices[-1] = index
    with pytest.raises(bm.BellmarkError, match="do not fit"):
        bm.from_arrays(given, R)


def test_a_large_sparse_model_stays_sparse_and_drops_its_idle_state():
    count = 600_000
    ahead = np.minimum(np.arange(count).repeat(2) + np.tile([0, 1], count), count - 1)
    ahead[2000:2002] = 1000
    rewards = -np.ones((count, 2))
    rewards[[1000, -1]] = 0
    mdp = bm.from_arrays(
        sparse.csr_array((np.ones(2 * count), ahead, np.arange(2 * count + 1))), rewards
    )
    assert np.flatnonzero(mdp.terminal).tolist() == [1000, count - 1]
    assert np.array_equal(mdp.next_state, mdp.pair_state + mdp.pair_action)
    assert mdp.pair_state[mdp.terminated].tolist() == [999, count - 2]


def test_npz(tmp_path):
    np.savez(path := tmp_path / "model.npz", P=P, R=R, start=1, terminal=[3])
    assert (bm.load(path).start[1], bm.load(path).terminal[3]) == (1, True)
    assert bm.load(path, start=["2"]).start[2] == 1
    np.savez(path, moves=P, R=R)
    with pytest.raises(bm.BellmarkError, match=r"arrays\.P=NAME"):
        bm.load(path)
    assert bm.load(path, **{"arrays.P": "moves"}).n_pairs == 12


def test_npz_files_never_unpickle(tmp_path):
    np.savez(path := tmp_path / "model.npz", P=np.array([{}], object), R=R)
    with pytest.raises(bm.BellmarkError, match="never loaded"):
        bm.load(path)
    path.write_text("not an archive")
    with pytest.raises(bm.BellmarkError, match=r"model\.npz"):
        bm.load(path)
