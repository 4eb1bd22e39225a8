"""Considers, now and then, whether a learner needs more traces or another kind of concept."""

from dataclasses import dataclass

from lifelong.agents.concept.concepts.knowledge import Knowledge
from lifelong.agents.concept.conjunctions.teacher import ConjunctionTeacher
from lifelong.agents.concept.memory.traces import Trace
from lifelong.agents.concept.model.motion import MotionConfig, hidden_motion
from lifelong.agents.concept.replay import ReplayBuffer
from lifelong.agents.concept.value.distinctions import EvidenceConfig, telling_errors, telling_outcomes


@dataclass(frozen=True)
class ReviewConfig:
    growth: float = 1.5
    """One is due whenever the steps have grown by this factor."""
    most_traces: int = 24
    evidence: EvidenceConfig = EvidenceConfig()
    motion: MotionConfig = MotionConfig()


def paying_traces(
    replay: ReplayBuffer, known: Knowledge, teacher: ConjunctionTeacher | None, discount: float, config: ReviewConfig
) -> tuple[Trace, ...]:
    """The buffer's own, and then any others that are seen to pay."""
    seen, memory = replay.transitions, replay.memory
    if len(memory.traces) >= config.most_traces or (teacher and not teacher.progress.turns):
        return memory.traces
    if teacher is not None:
        found = telling_errors(seen, memory, teacher.errors(replay, discount), config.evidence)
    elif memory.task.continuous or (told := telling_outcomes(seen, known, config.evidence)) is None:
        found = hidden_motion(seen, memory, config.motion)
    else:
        found = told
    return (*memory.traces, *found)[: config.most_traces]
