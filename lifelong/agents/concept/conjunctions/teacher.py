"""One context's learning of conjunctions: grows and fits many, explores with them, and publishes a few."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lifelong.agents.concept.concepts.atoms import Numbers, Vocabulary
from lifelong.agents.concept.concepts.conjunctive import Conjunctive
from lifelong.agents.concept.concepts.matching import ORDER, Adder, Filing, terms_of
from lifelong.agents.concept.conjunctions import regression
from lifelong.agents.concept.conjunctions.abridging import abridged, published
from lifelong.agents.concept.conjunctions.config import ConjunctionConfig
from lifelong.agents.concept.conjunctions.curiosity import bonuses, detours, tired
from lifelong.agents.concept.conjunctions.growth import children
from lifelong.agents.concept.conjunctions.index import Index, print_of
from lifelong.agents.concept.conjunctions.regression import q_of
from lifelong.agents.concept.conjunctions.survey import survey
from lifelong.agents.concept.conjunctions.symmetry import (
    Mirror,
    draw_together,
    likeliest,
    steered,
    twin_atoms,
    twin_terms,
)
from lifelong.agents.concept.memory.traces import Memory
from lifelong.agents.concept.numerics import Singles, sample_of, with_room
from lifelong.agents.concept.replay import ReplayBuffer, Transitions
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Floats
from lifelong.snapshot import Columns

_F = np.float32
_ARRAYS = "terms", "weights", "average", "twin_atoms"


@dataclass
class ConjunctionProgress:
    turns: int = 0
    surveyed: int = -1
    """The last life step whose observation was surveyed."""
    reviewed: int = 0
    """The rows at the last review of anchors and thresholds."""
    unit: float = 0.0
    """Of the weights: the largest reward."""
    capacity: int = 10**9
    """The rows that fit into its bytes."""


class ConjunctionTeacher:
    def __init__(self, memory: Memory, rng: np.random.Generator, config: ConjunctionConfig) -> None:
        self.rng, self.config, self._sensors = rng, config, len(memory.task.sensors)
        self.vocabulary, self.progress = Vocabulary(memory.signature, config.most_atoms), ConjunctionProgress()
        self.terms: Numbers = np.zeros((1, ORDER), np.uint16)
        """The first conjunction is the empty one."""
        self.weights = np.zeros((1, len(memory.task.actions) + 2), _F)
        """As `regression` has them."""
        self.average = q_of(self.weights)
        self.mirror: Mirror | None = None
        self.twin_atoms, self._twins = np.zeros(1, np.uint16), np.zeros(1, np.int64)
        self.taken: dict[int, list[int]] = {}
        """By an observation's print, what this episode has chosen there since the last consolidation."""
        self.index = Index(-1, len(memory.task.actions))
        self._adder: Adder | None = None

    def save(self) -> tuple[dict[str, Any], Columns]:
        taken = np.array([(place, a) for place, actions in self.taken.items() for a in actions], np.int64)
        arrays = {name: getattr(self, name).copy() for name in _ARRAYS}
        values = {"progress": asdict(self.progress), "mirror": self.mirror and list(self.mirror)}
        return values, self.vocabulary.state() | arrays | {"taken": taken}

    def load(self, values: dict[str, Any], arrays: Columns) -> None:
        """Into a new one."""
        self.progress = ConjunctionProgress(**values["progress"])
        self.mirror = values["mirror"] and Mirror(*values["mirror"])
        self.terms, self.weights, self.average, self.twin_atoms = map(arrays.__getitem__, _ARRAYS)
        self._twins = twin_terms(self.terms, self.twin_atoms)
        self.vocabulary.load(arrays)
        for place, action in arrays["taken"].tolist():
            self.taken.setdefault(place, []).append(action)

    def widen(self, memory: Memory) -> None:
        """For more traces, or for more experience of the past. All of it is surveyed again."""
        self.vocabulary.signature, self.progress.surveyed, self.progress.reviewed = memory.signature, -1, 0

    def values(self, obs: Floats) -> tuple[Floats, list[int]]:
        """To explore by, and the list in which the choice is to be noted."""
        if self._adder is None:
            vocabulary, q = self.vocabulary, q_of(self.weights).astype(float)
            self._adder = Adder(vocabulary.tables, vocabulary.lexicon, Filing.of(self.terms, len(vocabulary)), q)
        taken = self.taken.setdefault(print_of(obs[: self._sensors]), [])
        return tired(self._adder(obs)[0], taken, self.config.curiosity), taken

    def epsilon(self, steps: int) -> float:
        return max(self.config.curiosity.epsilon, 1 - steps / self.config.curiosity.random_steps)

    def pause(self, steps: int) -> int:
        """The steps until the next consolidation."""
        return max(min(steps, self.config.pause), int(self.config.pace * steps))

    def errors(self, replay: ReplayBuffer, discount: float) -> Floats:
        """By row, those of one step's temporal difference."""
        seen = self._catch_up(replay)
        problem = regression.Problem(self.index, seen, self._rewards(seen), discount, self.config.regression)
        return problem.errors(self.weights, 0.0).astype(float)

    def fit(self, replay: ReplayBuffer, discount: float, growing: bool) -> Transitions:
        """Gives the experience that it was fitted to."""
        seen, config = self._catch_up(replay), self.config.regression
        problem = regression.Problem(self.index, seen, self._rewards(seen), discount, config)
        if growing:
            self._seek_mirror(replay)
            self._grow(seen, problem.errors(self.weights, config.trace))
            self._catch_up(replay)
        if self.mirror is not None:
            draw_together(self.weights, self.index.counts, self._twins, self.mirror)
        problem.fit(self.weights, self.rng)
        return seen

    def remembered_values(self) -> Floats:
        """(rows, actions) at the experience that it was last fitted to."""
        return regression.sums(self.index.holding, q_of(self.weights)) * np.float64(self.progress.unit or 1)

    def consolidate(self, replay: ReplayBuffer, known: Conjunctive, discount: float, ledger: Ledger) -> Conjunctive:
        """The concepts that take the place of the `known` ones. A new teacher starts from those."""
        config, progress = self.config, self.progress
        if not progress.turns and len(known.ids):
            self._adopt(known)
        seen = self.fit(replay, discount, growing=progress.turns % config.growth_turns == 0)
        young = len(seen.step) * config.pace < config.pause
        self.average += _F(1 if young else config.averaging) * (q_of(self.weights) - self.average)
        progress.capacity = int(config.most_bytes * len(seen.step) / (self.index.nbytes + seen.obs.nbytes))
        progress.turns, self._adder, self.taken = progress.turns + 1, None, {}
        if progress.turns % config.publishing_turns and len(known.ids) and not young:
            return known
        sample = sample_of(seen.acted, config.abridging.sample)
        places, q, importance = abridged(
            self.terms, self.average, self.index.holding, sample, self.rng, config.abridging
        )
        return published(
            self.terms[places], q * np.float64(progress.unit or 1), importance, self.vocabulary, known, ledger
        )

    def _adopt(self, known: Conjunctive) -> None:
        self.progress.unit = float(np.abs(known.q).max())
        q = np.vstack([known.q / (self.progress.unit or 1), self.average]).astype(_F)
        terms, value = terms_of(known.conjunctions, self.vocabulary), q.mean(1, keepdims=True)
        self._install(np.vstack([terms, self.terms]), np.hstack([q - value, value, 0 * value]), q)

    def _catch_up(self, replay: ReplayBuffer) -> Transitions:
        """Survey and index the rows that are new."""
        progress, seen, before = self.progress, replay.transitions, self.vocabulary.extent
        if progress.surveyed < seen.step[-1]:
            fresh, review = int(np.searchsorted(seen.step, progress.surveyed)), replay.size >= 2 * progress.reviewed
            survey(self.vocabulary, seen.obs, fresh, review, self.config.survey)
            progress.surveyed, progress.reviewed = int(seen.step[-1]), replay.size if review else progress.reviewed
        if before != self.vocabulary.extent or replay.edition != self.index.edition:
            self.index = Index(replay.edition, seen.mask.shape[1])
        self.index.catch_up(seen, self._sensors, self.vocabulary, self.terms)
        return seen

    def _rewards(self, seen: Transitions) -> Singles:
        """With their bonuses, in a unit to which the weights are brought too."""
        progress, unit = self.progress, float(np.abs(seen.reward).max())
        if unit and progress.unit:
            self.weights[:, :-1] *= (ratio := min(progress.unit / unit, 1e6))
            self.average *= ratio
        progress.unit, rewards = unit or progress.unit, seen.reward / (unit or 1)
        rewards -= detours(self.index, seen, rewards, self.config.curiosity)
        rewards[seen.acted] += bonuses(self.index, seen, self.config.curiosity)
        return rewards.astype(_F)

    def _seek_mirror(self, replay: ReplayBuffer) -> None:
        config, vocabulary, self.mirror = self.config.symmetry, self.vocabulary, None
        if vocabulary.anchors and replay.size >= config.fewest_rows:
            single, q = np.count_nonzero(self.terms, 1) == 1, np.zeros_like(self.index.atom_counts)
            q[self.terms[single, 0]] = q_of(self.weights[single])
            mirrors = steered(replay.transitions, vocabulary, config)
            self.mirror = likeliest(mirrors, vocabulary, q, self.index.atom_counts.sum(1), config)
        self.twin_atoms = twin_atoms(self.mirror, vocabulary, replay.memory) if self.mirror else self.twin_atoms[:1]

    def _grow(self, seen: Transitions, errors: Singles) -> None:
        """Drop the conjunctions that add least, and add new ones. Every atom is one too."""
        config, single = self.config, np.count_nonzero(self.terms, 1) <= 1
        worth = ~single * (self.index.counts * q_of(self.weights) ** 2).sum(1) / (errors[seen.acted].var() + 1e-18)
        worth = (worth + worth[self._twins]) / 2
        kept = single | (worth > max(config.least_worth, np.append(-np.sort(-worth), 0)[: config.most + 1][-1]))
        new = children(self.terms, kept, self.index, seen, errors, self.rng, config.split)
        if self.mirror is not None:
            new = np.vstack([new, self.twin_atoms[np.vstack([new, self.terms[kept & ~single]])]])
        singles = np.pad(np.arange(len(self.vocabulary), dtype=np.uint16)[:, None], ((0, 0), (0, ORDER - 1)))
        terms = np.vstack([self.terms[kept], singles, new])[: 2**16 - 2]
        self._install(terms, with_room(self.weights[kept], len(terms)), with_room(self.average[kept], len(terms)))

    def _install(self, terms: Numbers, weights: Singles, average: Singles) -> None:
        """Of duplicates the first stays. Each is filed under its rarest atom, so that few are looked at in vain."""
        firsts = np.unique(np.sort(terms, 1).view(np.uint64), return_index=True)[1]
        terms, held = terms[firsts], with_room(self.index.atom_counts.sum(1), len(self.vocabulary))
        terms = np.take_along_axis(terms, np.argsort(np.where(terms > 0, held[terms], np.inf), 1, kind="stable"), 1)
        order = np.argsort(terms[:, 0], kind="stable")
        self.terms, self.weights, self.average = terms[order], weights[firsts[order]], average[firsts[order]]
        self._twins = twin_terms(self.terms, self.twin_atoms)
        self.index.forget_conjunctions()
