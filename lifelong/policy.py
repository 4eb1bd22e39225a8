"""A trained agent's behaviour on one task, for the user's own loop."""

from collections.abc import Mapping
from typing import Any

from lifelong.agents import protocol
from lifelong.core.errors import LifelongError
from lifelong.graph import Explanation
from lifelong.percepts import Action, Percept, Transition
from lifelong.tasks.codec import Codec, checked_reward


class Policy:
    """Greedy, and in the environment's own terms. It needs neither the store nor an environment, and never learns.

    action = policy.predict(observation, info)
    policy.observe(*env.step(action))  # Only a life without labels needs this, or a task that needs memory.
    """

    def __init__(self, task: str, inner: protocol.Actor, codec: Codec) -> None:
        self.task, self.inner, self.codec = task, inner, codec
        self._last: tuple[Percept, Action] | None = None

    def predict(self, observation: Any, info: Mapping[str, Any] | None = None, *, mask: Any = None) -> Any:
        """The action to give the environment. `info` may hold its `action_mask` and `afterstates`."""
        percept = self._percept(observation, info, mask)
        action = self.inner.act(percept)
        try:
            given = self.codec.actions.given(action)
        except ValueError as error:
            raise LifelongError(f"Task {self.task!r}: the agent is at fault: {error}.") from error
        self._last = percept, action
        return given

    def observe(
        self,
        observation: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        info: Mapping[str, Any] | None = None,
        *,
        action: Any = None,
    ) -> None:
        """Tell what followed the last prediction, as `env.step` returns it; and `action`, if another was taken."""
        if self._last is None:
            raise LifelongError("There is no prediction to observe the outcome of. Call `predict` first.")
        before, taken = self._last
        after = self._percept(observation, info, None, over=terminated or truncated)
        try:
            if action is not None or self.codec.signature.continuous:
                taken = self.codec.actions.taken(taken if action is None else action)
            reward = checked_reward(reward)
        except (ValueError, TypeError) as error:
            raise LifelongError(f"Task {self.task!r}: {error}.") from error
        self._last = None
        self.inner.observe(Transition(before, taken, reward, after, bool(terminated), bool(truncated)))

    def reset(self) -> None:
        """Begin a new episode, for a policy with memory. Observing an ending does the same."""
        self._last = None
        if isinstance(self.inner, protocol.Rememberer):
            self.inner.reset()

    def explain(self, observation: Any, info: Mapping[str, Any] | None = None, *, mask: Any = None) -> Explanation:
        """The action that `predict` takes here, with the values and the concepts behind it.

        A policy with memory takes the observation of its last prediction for that same step, unless it was observed.
        """
        if not isinstance(self.inner, protocol.Explainer):
            raise LifelongError("This agent has no concepts to explain itself with. `concept` and `dynamic` have.")
        why = self.inner.explain(percept := self._percept(observation, info, mask))
        if isinstance(self.inner, protocol.Forecaster):
            return why._replace(forecasts=self.inner.forecast(percept))
        return why

    def _percept(self, observation: Any, info: Mapping[str, Any] | None, mask: Any, over: bool = False) -> Percept:
        afterstates = None
        if info:
            mask, afterstates = info.get("action_mask") if mask is None else mask, info.get("afterstates")
        try:
            return self.codec.percept(observation, mask, afterstates, over)
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            names = [sensor.name for sensor in self.codec.signature.sensors]
            listed = ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
            reason = f"the observation lacks {error}" if isinstance(error, KeyError) else error
            raise LifelongError(f"Task {self.task!r}: {reason}. Its sensors are {listed}.") from error
