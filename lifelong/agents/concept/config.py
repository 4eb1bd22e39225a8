"""What a user may change about the `concept` agent, and the constants that each switch stands for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, Self

from pydantic import Field, model_validator

from lifelong.agents.concept.contexts.repertoire import ConceptConfig
from lifelong.agents.protocol import Settings

_WHEN_OFF: dict[str, dict[str, Any]] = {
    "contexts": {"contexts": False},
    "inheritance": {"inheritance": False},
    "warm_start": {"warm_start.enabled": False},
    "action_matching": {"belief.action_matching": False},
    "rest": {"rest.enabled": False},
    "abstraction": {"learner.abstraction.enabled": False},
    "exact_concepts": {"learner.exact_concepts": False},
    "smooth_concepts": {"learner.smooth_concepts": False},
    "conjunctions": {"learner.conjunctions.choice.enabled": False},
    "recall": {"learner.review.most_traces": 0},
    "imagination": {"learner.succession.enabled": False},
    "pruning": {"learner.growth.pruning": False, "learner.dreamer.population.pruning": False},
    "merging": {"learner.growth.merging": False, "learner.dreamer.population.merging": False},
    "feature_relevance": {"learner.teacher.relevance.enabled": False},
    "action_effects": {"learner.teacher.critic.effects": False},
    "extended_epsilon_greedy": {"learner.exploration.longest_repeat": 1, "learner.dreamer.explorer.longest_repeat": 1},
    "optimism": {"learner.optimism": False},
    "novelty_search": {"learner.novelty_search": False, "learner.dreamer.search.enabled": False},
    "kept_policy": {"learner.dreamer.trials.keep": False},
}


class ConceptSettings(Settings):
    """Nothing has to be changed. The switches are for ablations, and docs/algorithm.md says what each turns off."""

    discount: float = Field(default=0.99, ge=0, lt=1)
    memory: int = Field(default=40_000, ge=1_000, le=1_000_000)
    """The most observations that a context keeps at a consolidation; thrice that with exact or conjunctive concepts."""
    contexts: bool = True
    inheritance: bool = True
    warm_start: bool = True
    action_matching: bool = True
    rest: bool = True
    abstraction: bool = True
    exact_concepts: bool = True
    smooth_concepts: bool = True
    conjunctions: bool = True
    recall: bool = True
    imagination: bool = True
    pruning: bool = True
    merging: bool = True
    feature_relevance: bool = True
    action_effects: bool = True
    extended_epsilon_greedy: bool = True
    optimism: bool = True
    novelty_search: bool = True
    kept_policy: bool = True

    @model_validator(mode="after")
    def _has_concepts(self) -> Self:
        if not (self.exact_concepts or self.smooth_concepts):
            raise ValueError("exact_concepts and smooth_concepts cannot both be false: nothing would be left to act on")
        return self


def changed[Config: Any](config: Config, changes: Mapping[str, Any]) -> Config:
    """A copy with these values, each under a path such as `learner.teacher.critic.trace`."""
    for path, value in changes.items():
        name, _, rest = path.partition(".")
        config = replace(config, **{name: changed(getattr(config, name), {rest: value}) if rest else value})
    return config


@cache
def configured(config: ConceptConfig, settings: ConceptSettings) -> ConceptConfig:
    changes: dict[str, Any] = {"learner.discount": settings.discount, "learner.memory": settings.memory}
    for switch, when_off in _WHEN_OFF.items():
        if not getattr(settings, switch):
            changes |= when_off
    return changed(config, changes)
