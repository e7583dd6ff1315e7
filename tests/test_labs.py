from pathlib import Path

import pytest
import torch

from qcade.labs import learning, networks, planning

LABS = Path(__file__).parents[1] / "examples" / "labs"
SOLUTIONS = (LABS / "solutions.py").read_text("utf-8")
CHECKS = vars(planning) | vars(learning) | vars(networks)


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", ())


def printed(cells):
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", ()))


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(LABS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_lab_runs_as_handed_out_and_then_with_its_solutions(path, tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    lab, new_cell = nbformat.read(path, 4), nbformat.v4.new_code_cell
    assert not any(cell.get("outputs") for cell in lab.cells)
    for cell in lab.cells:  # a shorter lesson on the platformer
        cell.source = cell.source.replace("updates=500", "updates=50").replace("[:30]", "[:2]")
    checks = [cell for cell in lab.cells if tagged(cell, "check")]
    again = [new_cell(cell.source) for cell in checks]
    lab.cells += [new_cell(SOLUTIONS), *again]
    nbclient.NotebookClient(lab, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    exercises = sum(tagged(cell, "exercise") for cell in lab.cells)
    assert printed(checks).count("is not done yet") == printed(again).count("✓") == exercises > 2
    outputs = [output for cell in lab.cells for output in cell.get("outputs", ())]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert {"text/html", "image/png"} <= {kind for out in outputs for kind in out.get("data", ())}


@pytest.mark.parametrize(
    ("exercise", "right", "wrong", "hint"),
    [
        ("action_values", "return q\n", "pass\n", "returns nothing"),
        ("action_values", "0 if terminated else v[", "v[", "ends the episode"),
        ("action_values", "+= probability *", "= probability *", "Every outcome counts"),
        ("action_values", "(reward + gamma * future)", "gamma * (reward + future)", "only that"),
        ("action_values", "v[next_state]", "v[state]", "its own next state"),
        ("value_iteration", "np.abs(v - old)", "(v - old)", "up or down"),
        ("value_iteration", "return v\n", "return action_values(P, v, gamma)\n", "the shape"),
        ("policy_evaluation", "[np.arange(len(P)), policy]", ".max(axis=1)", "good or bad"),
        ("tipping_gamma", "1.3 / 1.62", "0.78", "still stays"),
        ("tipping_gamma", "1.3 / 1.62", "0.82", "already moves"),
        ("epsilon_greedy", "< epsilon", "> epsilon", "takes the best"),
        ("epsilon_greedy", "values == values.max()", "np.eye(9)[values.argmax()]", "Break ties"),
        ("q_learning", "0 if terminated else q[", "q[", "bootstraps-at-termination"),
        ("q_learning", "0 if terminated", "0 if terminated or truncated", "stops-at-timeout"),
        ("q_learning", "q[next_state].max()", "q[next_state].argmax()", "argmax-for-max"),
        ("q_learning", "terminated or truncated", "terminated", "no episode under way"),
        ("q_learning", "+= learning_rate *", "+= 0.1 *", "Given a learning rate of 0.3"),
        ("q_learning", "q[state], epsilon", "q[state], epsilon / 10", "hardly explores"),
        ("q_learning", "[episode] += reward", "[episode] = reward", "sum of rewards"),
        ("sarsa", "q[next_state, next_action]", "q[next_state].max()", "sees Q-learning"),
        ("sarsa", "= next_state, next_action,", "= next_state, rng.integers(4),", "very action"),
        ("make_network", " nn.ReLU(),", "", "It is linear"),
        ("make_network", "(64, actions)", "(64, actions), nn.ReLU()", "do not end on ReLU"),
        ("make_network", "(features, 64)", "(3, 64)", "do not fit"),
        ("action_regrets", "q_star.max(axis=1)", "q_star.max()", "its own best"),
        ("td_targets", "np.where(terminated, 0,", "np.where(False, 0,", "Nothing comes after"),
    ],
)
def test_a_wrong_answer_gets_a_hint(exercise, right, wrong, hint, capsys):
    answers = {}
    exec(SOLUTIONS.replace(right, wrong), answers)
    assert not CHECKS[exercise](answers[exercise])
    assert hint in capsys.readouterr().out


@pytest.mark.parametrize("ends_on_relu", [False, True])
def test_a_network_is_judged_by_what_its_forward_does(ends_on_relu, capsys):
    class Network(torch.nn.Module):
        def __init__(self, features, actions):
            super().__init__()
            self.hidden, self.out = torch.nn.Linear(features, 128), torch.nn.Linear(128, actions)
            self.activation = torch.relu if ends_on_relu else torch.nn.ReLU()

        def forward(self, x):
            values = self.out(self.activation(self.hidden(x)))
            return self.activation(values) if ends_on_relu else values

    assert CHECKS["make_network"](Network) != ends_on_relu
    assert ("do not end on ReLU" in capsys.readouterr().out) == ends_on_relu
