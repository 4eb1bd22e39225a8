"""The Dynamic agent of Eriksson and Westlund Gotby, *Dynamic Network Architectures for Deep Q-Learning* (2019)."""

from lifelong.agents.dynamic.agent import Dynamic
from lifelong.agents.dynamic.settings import DynamicSettings

__all__ = ["Dynamic", "DynamicSettings"]
