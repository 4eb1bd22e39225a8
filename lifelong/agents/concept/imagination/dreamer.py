"""One context's learning in imagination: fits the model, improves the concepts in it, and explores with them."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.actor import ConceptActor, Focus, Matrices
from lifelong.agents.concept.imagination.config import DreamerConfig
from lifelong.agents.concept.imagination.explorer import Explorer, sample_choice
from lifelong.agents.concept.imagination.population import Population
from lifelong.agents.concept.imagination.publishing import publish
from lifelong.agents.concept.imagination.rollout import Rollout
from lifelong.agents.concept.imagination.search import is_flat, plan
from lifelong.agents.concept.imagination.trials import Trials
from lifelong.agents.concept.imagination.values import StateValues
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.world import WorldModel
from lifelong.agents.concept.numerics import nested
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.agents.parts.ledger import Ledger
from lifelong.agents.parts.threads import one_thread
from lifelong.percepts import Action, Percept, Signature, Transition
from lifelong.snapshot import Columns

_PLAIN = "progress", "trials", "explorer"


@dataclass
class DreamerProgress:
    """All of a dreamer's state that is no array, but for its trials and its explorer."""

    steps: int = 0
    consolidated: int = 0
    """The count of steps at the last consolidation."""
    flat: bool = True
    """Whether nothing but the action has mattered to the reward so far."""
    searching: bool = True
    names: list[Any] = field(default_factory=list)
    """Each published concept's id in the population, and in the life."""
    heirs: list[Any] = field(default_factory=list)
    """The ids in the population of each merged concept that is still published, and of its heir."""
    worth: float = 0.0
    """Of a logit, in return."""


class Dreamer:
    def __init__(self, signature: Signature, ledger: Ledger, rng: np.random.Generator, config: DreamerConfig) -> None:
        self.signature, self.ledger, self.rng, self.config = signature, ledger, rng, config
        self.actor = ConceptActor(signature, config.actor)
        self.population = Population(self.actor, config.population)
        self.progress, self.trials, self.explorer = DreamerProgress(), Trials(), Explorer()
        self.incumbent: Smooth | None = None
        self._acting: dict[bool, Matrices] = {}
        self._start_models()

    def _start_models(self) -> None:
        self.model = WorldModel(self.signature, self.rng, self.config.world)
        self.values = StateValues(self.model, self.config.value_batch, self.rng, self.config.values)
        vars(self).pop("_rollout", None)

    @cached_property
    def _rollout(self) -> Rollout:
        return Rollout(self.model, self.values, self.config.actor.places, self.config.rollout)

    def _arrays(self) -> Columns:
        learners = {"model": self.model.state(), "values": self.values.state()}
        return nested(learners | {"actor": self.actor.state(), "population": self.population.state()})

    def save(self) -> tuple[dict[str, Any], Columns]:
        incumbent = {"incumbent": self.incumbent.arrays()} if self.incumbent else {}
        arrays = {name: array.copy() for name, array in (self._arrays() | nested(incumbent)).items()}
        return {name: asdict(getattr(self, name)) for name in _PLAIN}, arrays

    def load(self, values: dict[str, Any], arrays: Columns) -> None:
        """Into a new dreamer."""
        for name in _PLAIN:
            setattr(self, name, replace(getattr(self, name), **deepcopy(values[name])))
        for name, array in self._arrays().items():
            array[:] = arrays[name]
        kept = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith("incumbent.")}
        self.incumbent = Smooth(**kept, ordinal=True) if kept else None

    @property
    def pace(self) -> float:
        """The share of the full work that each step gets."""
        config, trials = self.config, self.trials
        patience = max(config.patience, trials.improved_at / 2, config.patient_episodes * trials.longest)
        return max(config.slowest, min(1, (patience / max(self.progress.steps - trials.improved_at, 1)) ** 2))

    @property
    def is_due(self) -> bool:
        progress, config = self.progress, self.config
        waited = progress.steps - progress.consolidated
        return progress.steps >= config.random_steps and waited * self.pace >= config.period

    def horizon(self, discount: float) -> float:
        """The discount that it works with: it looks further in long episodes, and no further than a time limit."""
        trials, steps = self.trials, 1 / (1 - discount)
        steps = max(steps, (steps - 1) * trials.longest / self.config.usual_episode)
        return 1 - 1 / min(steps, trials.longest if trials.limit else steps)

    def act(self, percept: Percept, knowledge: Knowledge, replay: ReplayBuffer) -> Action:
        progress, explorer, config, rng, turn = self.progress, self.explorer, self.config, self.rng, self.trials.turn
        informed, scales = progress.consolidated > 0, self.model.scales
        if informed and progress.searching and not explorer.plan:
            with one_thread():
                found = plan(self.model, percept.obs, Sampler(replay.transitions, rng), config.search)
            explorer.plan = found[::-1].tolist()
        if not explorer.plan and (not informed or (turn == "explorer" and rng.random() < config.explorer.epsilon)):
            explorer.hold_random(scales, rng, config.explorer)
        if explorer.plan and (not scales.choices or percept.mask[explorer.plan[-1]]):
            return scales.action(explorer.plan.pop())
        explorer.plan = []
        if turn == "incumbent":
            return knowledge.act(percept)
        if (calm := turn == "challenger") not in self._acting:
            self._acting[calm] = self.actor.matrices(average=calm)
        focus = Focus.on(scales.readings(percept.obs[None]), self._acting[calm])
        leader, outputs = int(self.actor.ids[focus.weights.argmax()]), focus.outputs[0]
        self.ledger.touch("used", (concept for own, concept in progress.names if own == leader))
        if scales.choices:
            return sample_choice(outputs, percept.mask, None if calm else rng)
        wild = self.model.has_endings and self.trials.outlasted
        return scales.action(outputs if calm else explorer.shake(outputs, wild, rng, config.explorer))

    def notice(self, transition: Transition) -> None:
        progress = self.progress
        progress.steps += 1
        if progress.searching:
            self.trials.turn = "explorer"
        if self.trials.notice(transition, progress.steps, self.config.trials):
            self.incumbent = self.population.concepts(self.model.scales, progress.worth)
        if transition.terminated or transition.truncated:
            self.explorer = Explorer()

    def abandon(self) -> None:
        self.explorer = Explorer()
        self.trials.begin(self.config.trials)

    def consolidate(self, replay: ReplayBuffer, known: Smooth, discount: float) -> Smooth:
        """The concepts that take the place of the `known` ones."""
        progress, config, sampler = self.progress, self.config, Sampler(replay.transitions, self.rng)
        scales, discount = self.model.scales, self.horizon(discount)
        work = config.period * (1 + config.youth / progress.steps)
        self._rescale(sampler)
        self.model.fit(sampler, round(config.fits * work))
        self._review_search(sampler)
        sample = scales.readings(sampler.transitions.obs[sampler.draw(config.population.sample)])
        if not self.actor.ids.any():
            self.population.found(sample)
        for _ in range(round(config.rollouts * work * (config.flat_share if progress.flat else 1))):
            self._improve(sampler, discount)
        self.values.network.settle()
        self.actor.settle(min(1, config.averaging * config.period / progress.steps))
        progress.consolidated, self._acting = progress.steps, {}
        if not all(network.is_finite() for network in (*self.model.networks.values(), self.values.network)):
            self._start_models()
            self.model.scales = scales  # The actor reads in them.
            return known
        merged = self.population.renew(sample, self.values(sample, discount), self.pace == 1, self.rng)
        merged |= dict(progress.heirs)
        best = self.incumbent if config.trials.keep and not self.trials.rising else None
        new = best or self.population.concepts(scales, progress.worth)
        published, names = publish(new, known, dict(progress.names), merged, self.signature, self.ledger)
        progress.names = list(map(list, names.items()))
        progress.heirs = [[own, heir] for own, heir in merged.items() if own in names]
        return published

    def _rescale(self, sampler: Sampler) -> None:
        scales, progress = self.model.scales, self.progress
        centre, spread, numeric = scales.centre.copy(), scales.spread.copy(), scales.moving & ~scales.switch
        scales.update(sampler, progress.steps - progress.consolidated if progress.consolidated else len(sampler.rows))
        kept = numeric & (scales.spread <= self.config.widening * spread)
        self.actor.rescale(*np.where(kept, [scales.spread / spread, (scales.centre - centre) / spread], [[1], [0]]))

    def _review_search(self, sampler: Sampler) -> None:
        """It searches to survey a new world, and for as long as no place is worth more than another."""
        progress, config, model = self.progress, self.config.search, self.model
        if progress.flat and not is_flat(sampler.transitions, model.scales):
            progress.flat, self.trials.improved_at = False, progress.steps
        survey = min(config.survey * (model.sensors + model.actions), config.longest_survey)
        progress.searching = config.enabled and (progress.flat or len(sampler.rows) < survey)

    def _improve(self, sampler: Sampler, discount: float) -> None:
        rollout, rng, config = self._rollout, self.rng, self.config
        starts = self.model.scales.readings(sampler.transitions.obs[sampler.starts(rollout.count // 2, config.prized)])
        self.actor.learn(rollout.gradient(starts, self.actor.matrices(), discount, rng), self.progress.steps)
        self.progress.worth = config.rollout.entropy * rollout.advantage * self.values.unit
        self.values.recentre(rollout.returns[0], config.centring)
        readings = rollout.readings.reshape(-1, self.model.sensors)
        for rows in rng.integers(rollout.returns.size, size=(config.value_steps, config.value_batch)):
            self.values.learn(readings[rows], rollout.returns.take(rows), rollout.alive.take(rows))
