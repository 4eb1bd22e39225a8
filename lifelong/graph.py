"""The plain description of a concept graph that agents give and the store keeps."""

from typing import Any, Literal, NamedTuple

Test = Literal["near", "is", "above", "at most", "holds"]
ConceptKind = Literal["smooth", "exact", "abstract", "conjunctive", "dynamic"]
EdgeKind = Literal["built on", "abstracts", "inherits", "leads to"]
EventKind = Literal["born", "inherited", "changed", "used", "pruned", "merged", "removed"]


class Condition(NamedTuple):
    """A test on one sensor, or on the difference `sensor - minus`, in the sensors' own units.

    Where the test is `holds`, `sensor` is a whole statement, such as "ball in row 3".
    """

    sensor: str
    test: Test
    value: float
    width: float | None = None
    """The standard deviation of a `near` test."""
    weight: float = 1.0
    minus: str | None = None

    def __str__(self) -> str:
        subject = self.sensor if self.minus is None else f"{self.sensor} - {self.minus}"
        if self.test == "holds":
            return subject
        if self.test == "near":
            return f"{subject} ≈ {self.value:.3g} ± {self.width:.2g}"
        if self.test == "is":
            return f"{subject} = {self.value:.10g}"
        return f"{subject} {'>' if self.test == 'above' else '≤'} {self.value:.4g}"


class Edge(NamedTuple):
    """A link from the concept that holds it to `target`."""

    target: int
    kind: EdgeKind
    weight: float = 1.0
    action: str | None = None


class Concept(NamedTuple):
    """One version of a node. Its id is never reused within a life; equal values mean that nothing changed."""

    id: int
    kind: ConceptKind
    contexts: tuple[int, ...]
    conditions: tuple[Condition, ...]
    q: dict[str, float]
    """The value of each action where the conditions are met best, in units of return. Empty if continuous."""
    importance: float
    edges: tuple[Edge, ...]
    detail: dict[str, Any]
    """What else decides its answer (slopes, counts, a bias), as JSON values."""
    action: dict[str, float] | None = None
    """The continuous action where the conditions are met best, in its own units. It may lie beyond the bounds."""
    value: float | None = None
    """The return that is expected from there, with continuous actions."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> Concept:
        number, kind, contexts, conditions, q, importance, edges, *rest = fields
        tests, links = tuple(map(Condition._make, conditions)), tuple(map(Edge._make, edges))
        return cls(number, kind, tuple(contexts), tests, q, importance, links, *rest)

    def slopes(self) -> dict[str, dict[str, float]]:
        """By sensor, what each number of a continuous action gains for each unit that it reads above the centre."""
        rows = self.detail.get("slopes", {}) if self.action else {}
        return {sensor: dict(zip(self.action or (), row, strict=False)) for sensor, row in rows.items()}


class Context(NamedTuple):
    """A world that the agent tells apart from others."""

    id: int
    label: str | None


class Graph(NamedTuple):
    concepts: tuple[Concept, ...] = ()
    contexts: tuple[Context, ...] = ()


class Event(NamedTuple):
    """Something that happened to a concept. The trainer adds the task and the stage, which agents may not know."""

    concept: int
    kind: EventKind
    step: int
    """The life step: how many transitions the agent had been given before the one that caused this."""
    surprise: float | None = None
    other: int | None = None
    """The concept that it was inherited from or merged into."""
    note: str | None = None
    """The input that was pruned, or why the concept went."""


class Share(NamedTuple):
    """One concept's part in an answer."""

    concept: int
    weight: float
    contribution: dict[str, float]
    """What it adds to each action's Q-value, or to each number of a continuous action, weight included."""


class ContextChoice(NamedTuple):
    """Whose concepts answer, and how their actions are read."""

    context: int
    belief: dict[int, float]
    """The probability of each context that this world may be."""
    matching: dict[str, str]
    """For each of the task's actions, the action that stands for it in the concepts' Q-vectors."""


class Forecast(NamedTuple):
    """What a model of the world expects from one choice. It plays no part in choosing."""

    choice: str
    """An action's name; or `chosen`, or a continuous action with one number moved to a bound, as in `power=3`."""
    readings: dict[str, float]
    """The mean of each sensor's next reading."""
    spreads: dict[str, float]
    """Their standard deviations, from noise and from the model's own uncertainty."""
    reward: float
    ending: float
    """The probability that the episode terminates."""
    value: float
    """The return, if the concepts act from then on."""


class Explanation(NamedTuple):
    """Why a policy acts. Unless the focus set is empty, weights sum to 1 and contributions to `q`.

    With continuous actions `q` is empty, and the contributions sum to the `action` before it is clipped to its bounds.
    """

    action: Any
    """An index or, if continuous, an array in the actions' own units."""
    q: dict[str, float]
    focus: tuple[Share, ...]
    context: ContextChoice | None = None
    value: float | None = None
    """The return that the focus set expects, with continuous actions."""
    forecasts: tuple[Forecast, ...] = ()
