"""The constants of learning conjunctions."""

from dataclasses import dataclass

from lifelong.agents.concept.conjunctions.abridging import AbridgingConfig
from lifelong.agents.concept.conjunctions.choice import ChoiceConfig
from lifelong.agents.concept.conjunctions.curiosity import CuriosityConfig
from lifelong.agents.concept.conjunctions.growth import SplitConfig
from lifelong.agents.concept.conjunctions.regression import RegressionConfig
from lifelong.agents.concept.conjunctions.survey import SurveyConfig
from lifelong.agents.concept.conjunctions.symmetry import SymmetryConfig


@dataclass(frozen=True)
class ConjunctionConfig:
    pace: float = 0.03
    """By what share the steps grow between two consolidations..."""
    pause: int = 250
    """...but by at least so many, once there are that many."""
    growth_turns: int = 3
    publishing_turns: int = 3
    """Every so many consolidations it grows, and publishes."""
    averaging: float = 0.3
    """How far the weights that are published follow those that learn, at each consolidation."""
    least_worth: float = 0.1
    """What a conjunction must add to the fit in order to stay, in variances of the error."""
    most_atoms: int = 40_000
    most: int = 20_000
    """Conjunctions of several atoms."""
    most_bytes: int = 400_000_000
    """For the remembered observations, with what holds at each."""
    choice: ChoiceConfig = ChoiceConfig()
    survey: SurveyConfig = SurveyConfig()
    regression: RegressionConfig = RegressionConfig()
    curiosity: CuriosityConfig = CuriosityConfig()
    symmetry: SymmetryConfig = SymmetryConfig()
    split: SplitConfig = SplitConfig()
    abridging: AbridgingConfig = AbridgingConfig()
