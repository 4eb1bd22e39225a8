"""A persistent lifelong-learning agent that grows a graph of concepts."""

lazy from lifelong.comparison import compare
lazy from lifelong.core.errors import LifelongError
lazy from lifelong.life import Life
lazy from lifelong.policy import Policy
lazy from lifelong.tasks.curriculum import curricula, load_curriculum

__all__ = ["Life", "LifelongError", "Policy", "compare", "curricula", "load_curriculum"]
