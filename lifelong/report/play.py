"""Plays a task greedily and tells each step: what the agent saw, what it did, and which concepts spoke."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from io import StringIO
from typing import Any, NamedTuple

from lifelong.agents.protocol import Actor, Explainer
from lifelong.core.errors import LifelongError
from lifelong.core.plugins import describe
from lifelong.graph import Explanation
from lifelong.percepts import Action, Percept, Signature
from lifelong.store import Store
from lifelong.store.records import Json
from lifelong.tasks.environment import Environment
from lifelong.training.loop import check_seed, rollout


class Moment(NamedTuple):
    step: Json
    """As `play --json` lists it. An episode's last moment has no `action`, and its concepts have their mean weight."""
    picture: Any
    """What the environment drew before the action: text, an RGB array, or None."""


class _Observed:
    """A policy that notes, before each action, its reasons and what the environment draws."""

    def __init__(self, policy: Actor, env: Environment) -> None:
        self._policy, self._env, self.observe = policy, env, policy.observe
        self.why: Explanation | None = None
        self.picture: Any = None

    def act(self, percept: Percept) -> Action:
        self.picture = _draw(self._env)
        self.why = self._policy.explain(percept) if isinstance(self._policy, Explainer) else None
        return self._policy.act(percept)


class Playback:
    """`opened` makes the task's environment with a render mode, and `policy` the agent's for what that offers."""

    def __init__(
        self,
        store: Store,
        policy: Callable[[Signature], Actor],
        opened: Callable[[str | None], Environment],
        say: Callable[[str], None],
    ) -> None:
        self._store, self._policy, self._opened, self._say = store, policy, opened, say
        self._known: dict[int, Json] = {}

    def moments(self, render_mode: str | None, seed: int, episodes: int, max_steps: int) -> Iterator[Moment]:
        """The episodes are those with which `evaluate` begins for this seed."""
        check_seed(seed)
        if min(episodes, max_steps) < 1:
            raise LifelongError("The numbers of episodes and steps to play must be 1 or more.")
        with self._open(render_mode) as env:
            env.activity, env.steps, player = "play", 0, _Observed(self._policy(env.signature), env)
            sensors = [sensor.name for sensor in env.signature.sensors]
            episode, count, total = 1, 0, 0.0
            weights: defaultdict[int, float] = defaultdict(float)

            def step(percept: Percept) -> Json:
                seen = dict(zip(sensors, percept.obs.tolist(), strict=True))
                return {"episode": episode, "step": count, "observation": seen, "return": total}

            for transition in rollout(player, env, seed):
                why, total = player.why, total + transition.reward
                focus = {share.concept: share.weight for share in why.focus} if why else {}
                for concept, weight in focus.items():
                    weights[concept] += weight
                done = {"action": _named(transition.action, env.signature), "reward": transition.reward}
                reasons = {
                    "q": why.q if why else {},
                    "value": why.value if why else None,
                    "concepts": self._focus(focus),
                }
                yield Moment(step(transition.before) | done | reasons, player.picture)
                count += 1
                if transition.terminated or transition.truncated:
                    means = {concept: weight / count for concept, weight in weights.items()}
                    yield Moment(step(transition.after) | {"concepts": self._focus(means)}, _draw(env))
                    if episode == episodes:
                        return
                    episode, count, total = episode + 1, 0, 0.0
                    weights.clear()
                if env.steps >= max_steps:
                    self._say(f"Stopped after {max_steps:,} steps. --max-steps allows more.")
                    return

    def _focus(self, weights: dict[int, float]) -> list[Json]:
        """A concept that a running trainer has just removed has no birth."""
        known = self._known
        if new := list(weights.keys() - known.keys()):
            known |= dict.fromkeys(new, {"born_in": None, "conditions": []})
            for concept, born_in, *_ in self._store.concepts(ids=new):
                known[concept.id] = {"born_in": born_in, "conditions": list(map(str, concept.conditions))}
        ranked = sorted(weights, key=lambda key: -weights[key])
        return [{"id": key, "weight": weights[key], **known[key]} for key in ranked]

    def _open(self, render_mode: str | None) -> Environment:
        """The environment, set to draw itself if it can."""
        env = self._opened(None)
        if render_mode not in env.env.metadata.get("render_modes", ()):
            return env
        env.close()
        try:
            env = self._opened(render_mode)
            env.reset(0)
            _draw(env)
        except LifelongError as error:
            env.close()
            self._say(f"Showing the sensors alone, since the environment cannot draw itself: {error.__cause__}")
            return self._opened(None)
        return env


def _named(action: Action, signature: Signature) -> str | dict[str, float]:
    names = signature.actions
    return dict(zip(names, action.tolist(), strict=True)) if signature.continuous else names[action]


def _draw(env: Environment) -> Any:
    try:
        picture = env.env.render() if env.env.render_mode else None
    except Exception as error:
        raise LifelongError(f"Task {env.task.name!r} cannot draw itself: {describe(error)}") from error
    return picture.getvalue() if isinstance(picture, StringIO) else picture


def as_document(task: str, moments: Iterable[Moment]) -> Json:
    """What `play --json` prints."""
    steps = [moment.step for moment in moments]
    returns = [step["return"] for step in steps if "action" not in step]
    return {"task": task, "returns": returns, "steps": [step for step in steps if "action" in step]}
