"""The agents by name. Each is imported only when it is asked for."""

from collections.abc import Mapping
from typing import Any

from lifelong.core.errors import LifelongError, unknown
from lifelong.core.plugins import import_object

DEFAULT_AGENT = "concept"
AGENTS = {
    "concept": "lifelong.agents.concept:ConceptAgent",
    "dynamic": "lifelong.agents.dynamic:Dynamic",
    "dqn": "lifelong.agents.dqn:DQN",
    "dqn-replay": "lifelong.agents.dqn:ReplayDQN",
    "dqn-ewc": "lifelong.agents.dqn:EWCDQN",
    "dqn-per-task": "lifelong.agents.dqn:PerTaskDQN",
    "cascade-online": "lifelong.agents.cascade:OnlineCascade",
    "cascade-cached": "lifelong.agents.cascade:CachedCascade",
    "ppo": "lifelong.agents.peers:PPOAgent",
    "sac": "lifelong.agents.peers:SACAgent",
    "random": "lifelong.agents.random:RandomAgent",
}
_PROTOCOL = ("Settings", "begin_episode", "act", "learn", "policy", "size", "snapshot", "restore")


def agent_name(typed: str) -> str:
    """The name of a bundled agent in its one spelling, or a `package.module:Class` as it stands."""
    if ":" in typed:
        return typed.strip()
    if (name := typed.strip().casefold()) not in AGENTS:
        raise unknown("agent", typed, AGENTS)
    return name


def agent_class(name: str, folder: str | None = None) -> Any:
    """The class of a bundled agent, or of a user's own, whose module may lie in `folder`."""
    name = agent_name(name)
    try:
        found = import_object(AGENTS[name], None) if name in AGENTS else import_object(name, folder)
    except LifelongError as error:
        raise LifelongError(f"Agent {name!r}: {error}") from error
    if lacking := [member for member in _PROTOCOL if not hasattr(found, member)]:
        raise LifelongError(f"Agent {name!r} lacks {', '.join(lacking)}. See lifelong.agents.protocol.Agent.")
    return found


def settings_in(tables: Mapping[str, Mapping[str, Any]], name: str) -> dict[str, Any]:
    """What a curriculum's `agent` tables set for this agent: its family's (`dqn`, `cascade`), then its own."""
    families = {agent.partition("-")[0] for agent in AGENTS}
    by_name = {
        key.strip().casefold() if key.strip().casefold() in families else agent_name(key): table
        for key, table in tables.items()
    }
    family = by_name.get(name.partition("-")[0], {}) if name in AGENTS else {}
    return {**family, **by_name.get(name, {})}
