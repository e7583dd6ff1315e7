"""Tables as students save them."""

import csv
import json
import os
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from qcade import evaluate, explain, solve
from qcade.evaluation.grading import files
from qcade.evaluation.grading.saved_table import read_saved_table
from qcade.evaluation.inspection import inspect_env

ARROWS = dict(zip(["up", "right", "down", "left"], "↑→↓←", strict=True))


def text(rows, header=None, index=None, delimiter=","):
    rows = np.reshape(rows, (len(rows), -1)).tolist()
    rows = rows if index is None else [[key, *row] for key, row in zip(index, rows, strict=True)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [header] * bool(header) + rows)


def q_forms(q, names, grid):
    states, actions = map(range, q.shape)
    pairs, cells = [*np.ndindex(q.shape)], [*np.ndindex(grid)]
    named = [dict(zip(names, row, strict=True)) for row in q.tolist()]
    yield from (q, q.ravel(), q.reshape(*grid, -1), np.asfortranarray(q), q.T)
    yield from (q.tolist(), q.reshape(*grid, -1).tolist(), {"gamma": 0.9, "Q": q.tolist()}, named)
    yield from (dict(enumerate(q.tolist())), dict(enumerate(named)))
    yield {name: dict(enumerate(q[:, a].tolist())) for a, name in enumerate(names)}
    yield [{"state": s, "action": names[a], "value": q[s, a]} for s, a in pairs]
    yield {str(cell): row for cell, row in zip(cells, q.tolist(), strict=True)}
    yield {str((cells[s], a)): q[s, a] for s, a in pairs}
    for key in "({}, {})", "{},{}", "{}_{}", "{}-{}", "(np.int64({}), np.int64({}))":
        yield {key.format(s, a): q[s, a] for s, a in pairs}
    yield {f"{s},{names[a]}": q[s, a] for s, a in pairs}
    yield from (text(q), text(q, delimiter=" "), text(q, delimiter="\t"), text(q, index=states))
    yield from (text(q, [*actions]), text(q, ["", *actions], states), text(q, [*names]))
    yield text(q[::-1, ::-1], ["state", *(name.title() for name in names[::-1])], states[::-1])
    yield text(q, ["", *(f"V{a + 1}" for a in actions)], range(1, len(q) + 1))  # as R writes it
    yield text(q, ["", "state", *names], [f"{s},{s}" for s in states])
    yield text(q, ["row", "col", *names], [f"{row},{column}" for row, column in cells])
    yield text(q, ["", *actions], [f'"{cell}"' for cell in cells])
    yield (
        text(q, ["state", *names, "best"], states).replace("\n", ",up\n").replace("best,up", "best")
    )
    for rule in "-", "---:":
        ruled = text(q[:, ::-1], ["", *names[::-1]], states, "|")
        yield ruled.replace("\n", "\n" + "|".join([rule] * 5) + "\n", 1)
    yield "# " + text(q[:, ::-1], [*names[::-1]], delimiter=" ")
    yield "\ufeffMy table, at last\n\n" + text(q, ["s", *names], states, ";").replace(".", ",")
    yield from (text(q.T), text(q.T, ["", *states], actions), text(q.T[::-1], index=names[::-1]))
    yield text(q, ["", *(f"a{a}" for a in actions)], [f"s{s}" for s in states])
    with np.printoptions(precision=20, linewidth=50):
        printed = [str(q), "".join(f"State {s}: {q[s]}\n" for s in states)]
    yield from printed
    for row in np.ndarray.tolist, list:  # as csv.writer writes a dict's items
        yield "state,q\r\n" + "".join(f'"{cells[s]}","{row(q[s])}"\r\n' for s in states)
    for header in ["state", "action", "q"], None:
        yield text(q.ravel(), header, [f"{s},{a}" for s, a in pairs])


def single_forms(column, grid):
    states, cells = range(len(column)), column.reshape(grid)
    yield from (column, cells, column.tolist(), cells.tolist(), dict(enumerate(column.tolist())))
    yield dict(zip(map(str, np.ndindex(grid)), column.tolist(), strict=True))
    yield from (text(column), text([column]), text(cells), text(cells, delimiter=" "))
    yield from (text(column, [0]), text(column, ["", 0], states), text(column, index=states))
    yield text(column, ["state", "best"], states)
    yield from (text(cells, [*range(grid[1])]), text(cells, ["", *range(grid[1])], range(grid[0])))


def save(folder, form):
    if isinstance(form, np.ndarray):
        np.save(folder / "table.npy", form)
        return folder / "table.npy"
    path = folder / ("table.csv" if isinstance(form, str) else "table.json")
    path.write_text(form if isinstance(form, str) else json.dumps(form), "utf-8")
    return path


@pytest.fixture(params=["FrozenLake-v1", "CliffWalking-v1"])
def facts(request):
    return inspect_env(gym.make(request.param))


def test_q_values_in_any_form(facts, tmp_path):
    q = solve(facts.env, 0.9).q
    for form in q_forms(q, facts.action_names, facts.description.grid.cells.shape):
        table = read_saved_table(save(tmp_path, form), facts, 0.9)
        assert np.array_equal(table.policy.q(), q), form
        assert table.read_as.startswith("Q-values")


def test_actions_and_state_values_in_any_form(facts, tmp_path):
    best, grid = solve(facts.env, 0.9), facts.description.grid.cells.shape
    names = np.array(facts.action_names)[best.policy]
    arrows, worth = (
        np.array([ARROWS[name] for name in names]),
        evaluate(best, facts.env).mean_return,
    )
    for column in best.policy, best.policy * 1.0, names, arrows, best.v:
        for form in single_forms(column, grid):
            table = read_saved_table(save(tmp_path, form), facts, 0.9)
            assert table.read_as.startswith("state values" if column is best.v else "actions"), form
            assert evaluate(table.policy, facts.env).mean_return == pytest.approx(worth), form
            assert table.v is None or np.array_equal(table.v, best.v), form


def test_a_policy_beside_its_values_or_as_a_map_of_arrows(facts, tmp_path):
    best, columns = solve(facts.env, 0.9), facts.description.grid.cells.shape[1]
    states, both = range(len(best.v)), np.array([best.policy, best.v], object).T
    arrows = np.array([ARROWS[name] for name in facts.action_names])[best.policy]
    for form in (
        text(both, ["state", "action", "value"], states),
        text(both[:, ::-1], ["", "V", "Policy"], states),
        text(arrows.reshape(-1, columns), delimiter=""),
    ):
        table = read_saved_table(save(tmp_path, form), facts, 0.9)
        assert table.read_as.startswith("actions"), form
        assert evaluate(table.policy, facts.env).regret == evaluate(best, facts.env).regret


def test_an_archive_of_several_arrays(facts, tmp_path):
    q = solve(facts.env, 0.9).q
    np.savez(tmp_path / "q.npz", returns=np.ones(9), Q=q)
    assert np.array_equal(read_saved_table(tmp_path / "q.npz", facts, 0.9).policy.q(), q)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (np.array({0: [1.0]}), "as a pickle"),
        (np.zeros((16, 3)), r"does not fit the world: its shape is \(16, 3\)"),
        (np.full((16, 4), np.nan), "state 0 is NaN or missing"),
        ({"99": [0, 0, 0, 0]}, "it has state 99"),
        ({"0": "left"}, "no action for state 4"),
        ([[0, 1], [2]], "rows differ in length"),
        ("", "it is empty"),
        ("0.5,1,2,3\n" * 15 + "0.5,oops,2,3", "line 16 has 'oops'"),
        ("0.5,1,2,3\n" * 15 + "0.5,1", "line 16 has 2 cells, but line 1 has 4"),
        ("0.5;1,200;2;3\n" * 16, "both points and commas"),
        ("state,a,b,c,d\n" + "1,0.5,0,0,0\n" * 2, "has 1 more than once"),
    ],
)
def test_a_table_that_cannot_be_read_is_told_why(form, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_saved_table(save(tmp_path, form), inspect_env(gym.make("FrozenLake-v1")), 0.9)


def test_a_file_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ARRAY_BYTES", 10_000)
    np.savez_compressed(tmp_path / "q.npz", np.zeros(100_000))
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        files.read_file(tmp_path / "q.npz")


@pytest.mark.filterwarnings("ignore::qcade.QcadeWarning")
def test_a_folder_of_all_sorts(qcade):
    q = solve(gym.make("FrozenLake-v1"), 0.99).q
    Path("class/eve").mkdir(parents=True)
    np.save("class/ada.npy", q.astype(np.float32))
    np.savetxt("class/bob.txt", q.T)
    np.save("class/cy.npy", q + 1)
    np.save("class/di.npy", q.reshape(4, 4, 4).swapaxes(0, 1))
    np.savez("class/eve/q.npz", q=solve(gym.make("FrozenLake-v1"), 0.995).q)
    Path("class/fay.npy").write_bytes(pickle.dumps(os.abort))
    np.save("class/gus.npy", np.zeros((64, 4)))
    Path("class/.DS_Store").touch()
    qcade("train FrozenLake-v1 --steps 99 --out class/hal")
    result = qcade("evaluate class --world FrozenLake-v1 --gamma 0.99")
    assert (result.status, "graded 6 of 8" in result.err) == (1, True)
    rows = csv.DictReader(Path("grades.csv").read_text("utf-8-sig").splitlines())
    ada, bob, cy, di, eve, fay, gus, hal = rows
    assert (float(ada["value_error"]), ada["cause"]) == (pytest.approx(0, abs=1e-6), "")
    assert (bob["read_as"], bob["regret"]) == ("Q-values, 4×16, transposed", ada["regret"])
    assert (float(cy["value_error"]), cy["cause"]) == (pytest.approx(1), "wrong values")
    assert di["cause"] == "transposed"
    assert "those of gamma=0.995, not of gamma=0.99" in eve["advice"]
    assert (fay["status"], "pickle" in fay["notes"]) == ("damaged", True)
    assert gus["status"] == "another world"
    assert (hal["agent"], hal["cause"]) == ("q-learning", "reward never found")


def test_values_count_only_where_optimal_play_goes(qcade):
    # The best way is 13 steps long, from state 36 along the row of states 24 to 35.
    q = solve(gym.make("CliffWalking-v1"), 0.9).q
    q[:24] = -50
    q[30] += 0.26
    np.save("q.npy", q)
    line = "evaluate q.npy --world CliffWalking-v1 --gamma 0.9"
    assert qcade(f"{line} --json").json["value_error"] == pytest.approx(0.26 / 13)
    assert "name its --world" in qcade("evaluate q.npy").err


def test_plainly_wrong_values_are_not_passed():
    env = gym.make("FrozenLake-v1")
    q = solve(env, 0.99).q
    for gamma in None, 0.99:
        assert explain(q.reshape(4, 4, 4), env, gamma).cause is None
        assert explain(40 * q, env, gamma).cause == "wrong values"
        assert explain(40 * q[:, ::-1], env, gamma).cause == "wrong values"
    with pytest.raises(ValueError, match="transposed"):
        explain(q.T, env)


def test_observations_with_parts(tmp_path):
    facts = inspect_env(gym.make("Blackjack-v1"))
    q = np.random.default_rng(0).random((32, 11, 2, 2))
    hands = [(total, card, bool(ace)) for total, card, ace in np.ndindex(q.shape[:3])]
    rows, columns = q.reshape(-1, 2), [",".join(map(str, hand)) for hand in hands]
    by_hand = dict(zip(map(str, hands), rows.tolist(), strict=True))
    for form in q, by_hand, text(rows, ["sum", "dealer", "ace", "stick", "hit"], columns):
        policy = read_saved_table(save(tmp_path, form), facts, 1).policy
        assert np.array_equal(policy.values([(15, 10, 1)]), [q[15, 10, 1]])


def test_values_that_count_a_terminal_states_are_named():
    # With 1 in the goal's row, bootstrapping there adds γ^n to a value n steps before the goal.
    env = gym.make("CliffWalking-v1")
    q = solve(env, 0.99).q
    assert explain(q, env, 0.99).cause is None
    q = q + (1 + 0.01 * q)  # since -q = (1 - γ^n) / (1 - γ)
    q[47] = 1
    assert "those of terminal states" in explain(q, env, 0.99).advice
