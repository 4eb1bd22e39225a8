"""One context's learning in imagination: fits the model, improves the concepts in it, and explores with them."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.concept.imagination.actor import ConceptActor, Focus, Matrices
from lifelong.agents.concept.imagination.config import DreamerConfig
from lifelong.agents.concept.imagination.explorer import Explorer, sample_choice
from lifelong.agents.concept.imagination.horizons import rollout_length, stretched
from lifelong.agents.concept.imagination.population import Population
from lifelong.agents.concept.imagination.publishing import publish
from lifelong.agents.concept.imagination.rollout import Rollout
from lifelong.agents.concept.imagination.search import plan
from lifelong.agents.concept.imagination.sparsity import Rewards, sparsity
from lifelong.agents.concept.imagination.trials import TrialConfig, Trials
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
_COPIES = "incumbent", "challenger"


@dataclass
class DreamerProgress:
    """All of a dreamer's state that is no array, but for its trials and its explorer."""

    steps: int = 0
    consolidated: int = 0
    """The count of steps at the last consolidation."""
    age: int = 0
    """The steps in which the concepts had rewards to follow. Their rate falls with it."""
    length: int = 0
    """Of a rollout."""
    rewards: Rewards = "flat"
    searching: bool = True
    """Whether every episode is a search..."""
    pursuing: bool = False
    """...or those between the trials are, since these miss the prizes."""
    promise: float = 0.0
    """The value from which the concepts take over from such a search, as they expect prizes of their own."""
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
        self.challenger: Smooth | None = None
        """The concepts with which the last trial began."""
        self._acting: dict[bool, Matrices] = {}
        self._start_models()

    def _start_models(self) -> None:
        self.model = WorldModel(self.signature, self.rng, self.config.world)
        self.values = StateValues(self.model, self.rng, self.config.values)
        self._rollout: Rollout | None = None

    def _arrays(self) -> Columns:
        learners = {"model": self.model.state(), "values": self.values.state()}
        return nested(learners | {"actor": self.actor.state(), "population": self.population.state()})

    def save(self) -> tuple[dict[str, Any], Columns]:
        copies = {name: copy.arrays() for name in _COPIES if (copy := getattr(self, name))}
        arrays = {name: array.copy() for name, array in (self._arrays() | nested(copies)).items()}
        return {name: asdict(getattr(self, name)) for name in _PLAIN}, arrays

    def load(self, values: dict[str, Any], arrays: Columns) -> None:
        """Into a new dreamer."""
        for name in _PLAIN:
            setattr(self, name, replace(getattr(self, name), **deepcopy(values[name])))
        for name, array in self._arrays().items():
            array[:] = arrays[name]
        for copy in _COPIES:
            kept = {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{copy}.")}
            setattr(self, copy, Smooth(**kept, ordinal=True) if kept else None)

    @property
    def pace(self) -> float:
        """The share of the full work that each step gets."""
        config, trials = self.config, self.trials
        patience = max(config.patience, trials.improved_at / 2, config.patient_episodes * trials.longest)
        patience *= config.pursuit if self.progress.pursuing else 1
        return max(config.slowest, min(1, (patience / max(self.progress.steps - trials.improved_at, 1)) ** 2))

    @property
    def is_due(self) -> bool:
        progress, config = self.progress, self.config
        waited = progress.steps - progress.consolidated
        return progress.steps >= config.random_steps and waited * self.pace >= config.period

    @property
    def _trial_config(self) -> TrialConfig:
        missed = self.progress.pursuing and self.trials.peaks[1] is not None
        return replace(self.config.trials, explorations=self.config.search.episodes) if missed else self.config.trials

    def horizon(self, discount: float) -> float:
        """The discount that it works with."""
        scales = self.model.scales
        pays = scales.reward_centre > scales.reward_unit or self.progress.rewards == "sparse"
        return stretched(discount, self.trials, pays and self.model.has_endings, self.config.horizons)

    def act(self, percept: Percept, knowledge: Knowledge, replay: ReplayBuffer, discount: float) -> Action:
        progress, explorer, config, rng, turn = self.progress, self.explorer, self.config, self.rng, self.trials.turn
        informed, scales = progress.consolidated > 0, self.model.scales
        pursuing = informed and progress.pursuing and turn == "explorer"
        if pursuing and self.values(scales.readings(percept.obs[None]), self.horizon(discount))[0] > progress.promise:
            explorer.plan = []
        elif (pursuing or (informed and progress.searching)) and not explorer.plan:
            aim = None if progress.rewards == "flat" else self.horizon(discount)
            with one_thread():
                found = plan(self.values, percept.obs, Sampler(replay.transitions, rng), aim, config.search)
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
        progress.age += progress.rewards != "flat" and not progress.pursuing
        if progress.searching:
            self.trials.turn = "explorer"
        if self.trials.turn == "challenger" and not self.trials.length:
            self.challenger = self.population.concepts(self.model.scales, progress.worth)
        if self.trials.notice(transition, progress.steps, self._trial_config):
            self.incumbent = self.challenger
        if transition.terminated or transition.truncated:
            self.explorer = Explorer()

    def abandon(self) -> None:
        self.explorer = Explorer()
        self.trials.begin(self._trial_config)

    def consolidate(self, replay: ReplayBuffer, known: Smooth, discount: float) -> Smooth:
        """The concepts that take the place of the `known` ones."""
        progress, config, sampler = self.progress, self.config, Sampler(replay.transitions, self.rng)
        scales, discount = self.model.scales, self.horizon(discount)
        work = config.period * (1 + config.youth / progress.steps)
        self._rescale(sampler)
        self.model.fit(sampler, round(config.fits * work))
        self._review_search(sampler, discount)
        sample = scales.readings(sampler.transitions.obs[sampler.draw(config.population.sample)])
        if not self.actor.ids.any():
            self.population.found(sample)
        progress.length = rollout_length(progress.length, self.model, sampler, config.horizons)
        work *= (config.flat_share if progress.rewards == "flat" else 1) / progress.length**config.thrift
        size = min(max((self.model.sensors + self.model.actions) / config.usual_inputs, 1), 2)
        for _ in range(round(config.rollouts * size * work)):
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
        centre, spread = scales.centre.copy(), scales.spread.copy()
        fresh = progress.steps - progress.consolidated if progress.consolidated else len(sampler.rows)
        kept = scales.update(sampler, fresh) & (scales.spread <= self.config.widening * spread)
        self.actor.rescale(*np.where(kept, [scales.spread / spread, (scales.centre - centre) / spread], [[1], [0]]))

    def _review_search(self, sampler: Sampler, discount: float) -> None:
        """It searches to survey a new world, while no place is worth more than another, and for missed prizes."""
        progress, config, model, peak = self.progress, self.config.search, self.model, self.trials.peaks[1]
        if progress.rewards != "dense" and (kind := sparsity(sampler, model.scales)) != progress.rewards:
            progress.rewards, self.trials.improved_at = kind, progress.steps
        survey = min(config.survey * (model.sensors + model.actions), config.longest_survey)
        progress.searching = config.enabled and (progress.rewards == "flat" or len(sampler.rows) < survey)
        progress.pursuing = config.enabled and progress.rewards == "sparse" and (peak is None or peak <= sampler.prize)
        if progress.pursuing:
            rewards = sampler.transitions.reward[sampler.rows]
            usual = np.delete(rewards, sampler.prizes).max()
            progress.promise = float(usual / (1 - discount) + config.handover * np.ptp(rewards))

    def _improve(self, sampler: Sampler, discount: float) -> None:
        progress, config, values = self.progress, self.config, self.values
        if self._rollout is None or len(self._rollout.returns) != progress.length:
            self._rollout = Rollout(self.model, values, config.actor.places, progress.length, config.rollout)
        rollout = self._rollout
        starts = self.model.scales.readings(sampler.transitions.obs[sampler.starts(rollout.count // 2, config.prized)])
        self.actor.learn(rollout.gradient(starts, self.actor.matrices(), discount, self.rng), progress.age)
        progress.worth = config.rollout.entropy * rollout.advantage * values.unit
        values.learn(rollout.readings, rollout.returns, rollout.alive, sampler, discount, progress.rewards == "sparse")
