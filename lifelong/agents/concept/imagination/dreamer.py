"""One context's learning in imagination: fits the model, improves the concepts in it, and explores with them."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.actor import Actor, ActorConfig, Focus, Matrices
from lifelong.agents.concept.imagination.population import Population, PopulationConfig
from lifelong.agents.concept.imagination.publishing import publish
from lifelong.agents.concept.imagination.rollout import Rollout, RolloutConfig
from lifelong.agents.concept.imagination.search import SearchConfig, is_flat, plan
from lifelong.agents.concept.imagination.trials import TrialConfig, Trials
from lifelong.agents.concept.imagination.values import StateValues
from lifelong.agents.concept.model.sampling import Sampler
from lifelong.agents.concept.model.world import WorldConfig, WorldModel
from lifelong.agents.concept.networks.dense import NetworkConfig
from lifelong.agents.concept.numerics import nested
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.agents.parts.ledger import Ledger
from lifelong.agents.parts.threads import one_thread
from lifelong.percepts import Action, Percept, Signature, Transition
from lifelong.snapshot import Columns


@dataclass(frozen=True)
class DreamerConfig:
    random_steps: int = 100
    period: int = 25
    """The steps between two consolidations at full pace."""
    fits: float = 0.25
    """For each real step at full pace: the steps of fitting the model..."""
    rollouts: float = 0.16
    """...and of improving the concepts."""
    youth: int = 1_500
    """Both are 1 + this / steps times as many."""
    patience: int = 3_000
    """The pace falls once returns have not improved for so many steps, or for half of all if that is more."""
    slowest: float = 0.02
    averaging: float = 12.0
    """The concepts are averaged over the last part in so many of the steps."""
    usual_episode: int = 500
    """In longer episodes, the horizon of the discount is stretched in proportion."""
    noise: float = 0.2
    """The deviation of an exploring action, in halves of its range."""
    epsilon: float = 0.02
    longest_repeat: int = 8
    rescale: bool = True
    searching: bool = True
    value_steps: int = 2
    value_batch: int = 256
    values: NetworkConfig = NetworkConfig(64, decay=0.01)
    world: WorldConfig = WorldConfig()
    actor: ActorConfig = ActorConfig()
    population: PopulationConfig = PopulationConfig()
    rollout: RolloutConfig = RolloutConfig()
    search: SearchConfig = SearchConfig()
    trials: TrialConfig = TrialConfig()


@dataclass
class Progress:
    """All of a dreamer's state that is no array, but for its trials."""

    steps: int = 0
    consolidated: int = 0
    """The count of steps at the last consolidation."""
    flat: bool = True
    """Whether nothing but the action has mattered to the reward so far."""
    plan: list[Any] = field(default_factory=list)
    """The actions that come next, last first, from −1 to 1."""
    names: list[list[int]] = field(default_factory=list)
    """Each published concept's id in the population, and in the life."""
    worth: float = 0.0
    """Of a logit, in return."""


class Dreamer:
    def __init__(self, signature: Signature, ledger: Ledger, rng: np.random.Generator, config: DreamerConfig) -> None:
        self.signature, self.ledger, self.rng, self.config = signature, ledger, rng, config
        self.actor = Actor(len(signature.sensors), len(signature.actions), config.actor)
        self.population = Population(self.actor, config.population)
        self.progress, self.trials = Progress(), Trials()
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
        parts = {"model": self.model, "values": self.values.network, "actor": self.actor, "population": self.population}
        return nested({name: part.state() for name, part in parts.items()})  # type: ignore[attr-defined]

    def save(self) -> tuple[dict[str, Any], Columns]:
        incumbent = {"incumbent": self.incumbent.arrays()} if self.incumbent else {}
        arrays = {name: array.copy() for name, array in (self._arrays() | nested(incumbent)).items()}
        return {"progress": asdict(self.progress), "trials": asdict(self.trials)}, arrays

    def load(self, values: dict[str, Any], arrays: Columns) -> None:
        """Into a new dreamer."""
        self.progress, self.trials = Progress(**deepcopy(values["progress"])), Trials(**deepcopy(values["trials"]))
        for name, array in self._arrays().items():
            array[:] = arrays[name]
        kept = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith("incumbent.")}
        self.incumbent = Smooth(**kept, ordinal=True) if kept else None

    @property
    def pace(self) -> float:
        """The share of the full work that each step gets."""
        steps, improved_at = self.progress.steps, self.trials.improved_at
        patience = max(self.config.patience, improved_at / 2, 8 * self.trials.longest)
        return max(self.config.slowest, min(1, (patience / max(steps - improved_at, 1)) ** 2))

    @property
    def is_due(self) -> bool:
        progress, config = self.progress, self.config
        waited = progress.steps - progress.consolidated
        return waited >= config.period and progress.steps >= config.random_steps and waited * self.pace >= config.period

    def horizon(self, discount: float) -> float:
        """The discount that it works with."""
        return 1 - (1 - discount) / max(1, self.trials.longest / self.config.usual_episode) if discount else 0.0

    def act(self, percept: Percept, knowledge: Knowledge, replay: ReplayBuffer) -> Action:
        progress, config, rng, turn = self.progress, self.config, self.rng, self.trials.turn
        informed, scales = progress.consolidated > 0, self.model.scales
        if informed and progress.flat and config.searching and not progress.plan:
            with one_thread():
                found = plan(self.model, percept.obs, Sampler(replay.transitions, rng), config.search)
            progress.plan = found[::-1].tolist()
        if not progress.plan and (not informed or (turn == "explorer" and rng.random() < config.epsilon)):
            drawn = rng.integers(scales.choices) if scales.choices else rng.uniform(-1, 1, self.model.actions)
            progress.plan = [np.asarray(drawn).tolist()] * min(int(rng.zipf(2)), config.longest_repeat)
        if progress.plan:
            return scales.action(progress.plan.pop())
        if turn == "incumbent":
            return knowledge.act(percept)
        if (calm := turn == "challenger") not in self._acting:
            self._acting[calm] = self.actor.matrices(average=calm)
        focus = Focus.on(scales.readings(percept.obs[None]), self._acting[calm])
        leader, outputs = self.actor.ids[focus.weights.argmax()], focus.outputs[0]
        self.ledger.touch("used", (concept for own, concept in progress.names if own == leader))
        if scales.choices:
            return int(
                np.argmax(np.where(percept.mask, outputs + (0 if calm else rng.gumbel(size=len(outputs))), -np.inf))
            )
        return scales.action(np.clip(outputs, -1, 1) + (0 if calm else config.noise * rng.normal(size=len(outputs))))

    def notice(self, transition: Transition) -> None:
        progress = self.progress
        progress.steps += 1
        if progress.flat and self.config.searching or not progress.consolidated:
            self.trials.turn = "explorer"
        if self.trials.notice(transition, progress.steps, self.config.trials):
            self.incumbent = self.population.concepts(self.model.scales, progress.worth)
        if transition.terminated or transition.truncated:
            progress.plan = []

    def abandon(self) -> None:
        self.progress.plan = []
        self.trials.begin(self.config.trials)

    def consolidate(self, replay: ReplayBuffer, known: Smooth, discount: float) -> Smooth:
        """The concepts that take the place of the `known` ones."""
        progress, config, sampler = self.progress, self.config, Sampler(replay.transitions, self.rng)
        fresh, scales, discount = progress.steps - progress.consolidated, self.model.scales, self.horizon(discount)
        work = config.period * (1 + config.youth / progress.steps)
        centre, spread, numeric = scales.centre.copy(), scales.spread.copy(), scales.moving & ~scales.switch
        scales.update(sampler, fresh if scales.moving.any() else len(sampler.rows))
        if config.rescale:
            gain, shift = np.where(numeric, [scales.spread / spread, (scales.centre - centre) / spread], [[1], [0]])
            self.actor.rescale(gain, shift)
        self.model.fit(sampler, round(config.fits * work))
        if progress.flat and not is_flat(replay.transitions, scales):
            progress.flat, progress.plan, self.trials.improved_at = False, [], progress.steps
        sample = scales.readings(sampler.transitions.obs[sampler.draw(config.population.sample)])
        if not self.actor.ids.any():
            self.population.found(sample)
        for _ in range(round(config.rollouts * work / (4 if progress.flat else 1))):
            self._improve(sampler, discount)
        self.values.network.settle()
        self.actor.settle(min(1, config.averaging * config.period / progress.steps))
        progress.consolidated, self._acting = progress.steps, {}
        if not all(network.is_finite() for network in (*self.model.networks.values(), self.values.network)):
            self._start_models()
            self.model.scales = scales  # The actor reads in them.
            return known
        merged = self.population.renew(sample, self.values(sample, discount), self.pace == 1, self.rng)
        best = self.incumbent if self.trials.behind else None
        new = best or self.population.concepts(scales, progress.worth)
        published, names = publish(
            new, known, {own: concept for own, concept in progress.names}, merged, self.signature, self.ledger
        )
        progress.names = list(map(list, names.items()))
        return published

    def _improve(self, sampler: Sampler, discount: float) -> None:
        rollout, rng, config = self._rollout, self.rng, self.config
        starts = self.model.scales.readings(sampler.transitions.obs[sampler.draw(rollout.count)])
        self.actor.learn(rollout.gradient(starts, self.actor.matrices(), discount, rng), self.progress.steps)
        self.progress.worth = config.rollout.entropy * rollout.advantage * self.values.unit
        readings = rollout.readings.reshape(-1, self.model.sensors)
        for rows in rng.integers(rollout.returns.size, size=(config.value_steps, config.value_batch)):
            self.values.learn(readings[rows], rollout.returns.take(rows), rollout.alive.take(rows))
