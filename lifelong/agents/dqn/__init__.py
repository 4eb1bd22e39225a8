"""Deep Q-learning baselines: fine-tuning, replay across tasks, elastic weight consolidation, a network per task."""

from lifelong.agents.dqn.agents import DQN, EWCDQN, PerTaskDQN, ReplayDQN

__all__ = ["DQN", "EWCDQN", "PerTaskDQN", "ReplayDQN"]
