"""`qcade list`"""

from dataclasses import dataclass

from qcade.agents.registry import LEARNERS
from qcade.cli import output
from qcade.cli.options import Flag
from qcade.cli.worlds import SHORT_NAMES
from qcade.envs.registration import SUMMARIES

TOY_TEXT = {
    "FrozenLake-v1": "Cross slippery ice",
    "FrozenLake8x8-v1": "The same, on a larger lake",
    "CliffWalking-v1": "The short way runs along a cliff",
    "Taxi-v4": "Fetch a passenger and drop them off",
    "Blackjack-v1": "Hit or stick against the dealer",
}


@dataclass
class List:
    """Show the worlds that can be solved exactly, and the agents."""

    json: Flag = False
    """Print JSON."""

    def run(self) -> None:
        rows = [(name, id_, SUMMARIES[id_]) for name, id_ in SHORT_NAMES.items()]
        rows += [(id_, id_, summary) for id_, summary in TOY_TEXT.items()]
        worlds = [{"name": name, "id": id_, "summary": summary} for name, id_, summary in rows]
        if self.json:
            output.show_json({"worlds": worlds, "agents": [*LEARNERS]})
            return
        output.say("Worlds", "bold")
        for world in worlds:
            output.say(f"  {world['name']:<18}{world['summary']}")
        output.say("  Or a map file. Any other Gymnasium id works too, without the answer key.")
        output.say("Agents", "bold")
        output.say(f"  {', '.join(LEARNERS)}")
