"""What a report is about: one life, or several agents over several seeds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from lifelong.evaluation.history import read_history
from lifelong.evaluation.intervals import Measure
from lifelong.evaluation.measures import measure
from lifelong.evaluation.results import Results, own_scales
from lifelong.store import Store


class Findings(NamedTuple):
    """One agent's results, with their metrics."""

    results: Results
    measures: dict[str, Measure]

    @classmethod
    def of(cls, results: Results) -> Findings:
        return cls(results, measure(results))

    @property
    def name(self) -> str:
        return self.results.name

    def mean(self, metric: str) -> float | None:
        return self.measures[metric].overall.mean


class Failure(NamedTuple):
    """A job of a comparison that gave no result."""

    agent: str
    seed: int
    message: str
    traceback: str = ""


@dataclass(frozen=True)
class Study:
    """All its agents went through the same stages, and are scored on the same scales."""

    title: str
    description: str
    agents: list[Findings]
    command: str | None = None
    """What repeats a comparison. A single life has none."""
    failures: list[Failure] = field(default_factory=list)

    @property
    def lead(self) -> Results:
        """The first agent's results, which stand for all in what they share."""
        return self.agents[0].results


def study_of(store: Store) -> Study:
    """The study of one life."""
    history = read_history(store)
    curricula = {run.details.get("curriculum", ""): run.details.get("description", "") for run in history.runs}
    results = Results(history.life.agent, [history], own_scales(history))
    description = "".join(curricula.values()) if len(curricula) == 1 else ""
    return Study(", ".join(curricula) or store.path.name, description, [Findings.of(results)])
