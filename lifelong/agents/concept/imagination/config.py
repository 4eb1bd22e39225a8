"""A dreamer's constants."""

from dataclasses import dataclass

from lifelong.agents.concept.imagination.actor import ActorConfig
from lifelong.agents.concept.imagination.explorer import ExplorerConfig
from lifelong.agents.concept.imagination.horizons import HorizonConfig
from lifelong.agents.concept.imagination.population import PopulationConfig
from lifelong.agents.concept.imagination.rollout import RolloutConfig
from lifelong.agents.concept.imagination.search import SearchConfig
from lifelong.agents.concept.imagination.trials import TrialConfig
from lifelong.agents.concept.imagination.values import ValueConfig
from lifelong.agents.concept.model.world import WorldConfig


@dataclass(frozen=True)
class DreamerConfig:
    random_steps: int = 100
    period: int = 25
    """The steps between two consolidations at full pace."""
    fits: float = 0.25
    """For each real step at full pace: the steps of fitting the model..."""
    rollouts: float = 2.0
    """...and of improving the concepts, if a rollout lasted one step..."""
    thrift: float = 0.8
    """...to be divided by its length to this power."""
    usual_inputs: int = 12
    """With more sensors and action numbers, there are more rollouts in proportion, up to twice as many."""
    youth: int = 1_500
    """Fits and rollouts are 1 + this / steps times as many."""
    flat_share: float = 0.25
    """The share of the rollouts that is made while no place is worth more than another."""
    patience: int = 3_000
    """The pace falls once returns have not improved for so many steps, for half of those before..."""
    patient_episodes: int = 8
    """...and for so many of the longest episode."""
    pursuit: float = 10.0
    """It is so many times as patient while it pursues prizes."""
    slowest: float = 0.02
    averaging: float = 12.0
    """The concepts are averaged over the last part in so many of the steps."""
    prized: float = 0.25
    """The share of rollouts that start before one of the best rewards."""
    widening: float = 1.02
    """Where a sensor's spread grows by more at once, the concepts widen with it: they knew a corner of its range."""
    values: ValueConfig = ValueConfig()
    horizons: HorizonConfig = HorizonConfig()
    world: WorldConfig = WorldConfig()
    actor: ActorConfig = ActorConfig()
    population: PopulationConfig = PopulationConfig()
    rollout: RolloutConfig = RolloutConfig()
    explorer: ExplorerConfig = ExplorerConfig()
    search: SearchConfig = SearchConfig()
    trials: TrialConfig = TrialConfig()
