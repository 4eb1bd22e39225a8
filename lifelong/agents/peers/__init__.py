"""Stable-Baselines3's PPO and SAC as agents. They need the `peers` extra."""

from lifelong.agents.peers.agents import PPOAgent, SACAgent

__all__ = ["PPOAgent", "SACAgent"]
