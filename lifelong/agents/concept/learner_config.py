"""The constants of learning one world."""

from dataclasses import dataclass

from lifelong.agents.concept.concepts.abstraction import AbstractionConfig
from lifelong.agents.concept.concepts.growth import GrowthConfig
from lifelong.agents.concept.conjunctions.config import ConjunctionConfig
from lifelong.agents.concept.conjunctions.generalising import GeneralisingConfig
from lifelong.agents.concept.exploration import ExplorationConfig
from lifelong.agents.concept.imagination.config import DreamerConfig
from lifelong.agents.concept.imagination.succession import (
    SuccessionConfig,
)
from lifelong.agents.concept.model.repetition import RepetitionConfig
from lifelong.agents.concept.model.yardstick import YardstickConfig
from lifelong.agents.concept.replay import ReplayConfig
from lifelong.agents.concept.review import ReviewConfig
from lifelong.agents.concept.value.planning import PlanningConfig
from lifelong.agents.concept.value.teacher import TeacherConfig


@dataclass(frozen=True)
class LearnerConfig:
    discount: float = 0.99
    memory: int = 40_000
    exact_room: int = 3
    """So many times the memory with exact concepts, which know only what it still holds."""
    exact_concepts: bool = True
    smooth_concepts: bool = True
    optimism: bool = True
    novelty_search: bool = True
    first_consolidation: int = 10
    critic_growth: float = 0.12
    """By what share the steps grow between two consolidations..."""
    settled_growth: float = 0.3
    """...or once returns have settled..."""
    planning_growth: float = 0.025
    """...or with exact concepts."""
    early_pace: float = 3.0
    """The critic waits at least this many times the square root of the steps."""
    tabular_share: float = 0.3
    """The share of repeated observations from which they become exact concepts..."""
    closed_share: float = 0.99
    """...and at which those can stay without smooth ones."""
    replay: ReplayConfig = ReplayConfig()
    exploration: ExplorationConfig = ExplorationConfig()
    repetition: RepetitionConfig = RepetitionConfig()
    teacher: TeacherConfig = TeacherConfig()
    planning: PlanningConfig = PlanningConfig()
    generalising: GeneralisingConfig = GeneralisingConfig()
    dreamer: DreamerConfig = DreamerConfig()
    yardstick: YardstickConfig = YardstickConfig()
    succession: SuccessionConfig = SuccessionConfig()
    conjunctions: ConjunctionConfig = ConjunctionConfig()
    review: ReviewConfig = ReviewConfig()
    growth: GrowthConfig = GrowthConfig()
    abstraction: AbstractionConfig = AbstractionConfig()
