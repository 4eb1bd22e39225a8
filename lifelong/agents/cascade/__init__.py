"""The online and cached cascade-correlation learners of Gendron-Bellemare (2006)."""

from lifelong.agents.cascade.agents import CachedCascade, OnlineCascade

__all__ = ["CachedCascade", "OnlineCascade"]
