"""Deep Q-learning of one network (Mnih et al. 2015), and two ways to guard it against forgetting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from lifelong.agents.dqn.convolution import ConvNet
from lifelong.agents.dqn.lookahead import Lookahead, Stretch
from lifelong.agents.dqn.network import MLP
from lifelong.agents.parts.layout import Layout
from lifelong.agents.parts.policy import ValuePolicy, in_slots
from lifelong.agents.parts.qlearning import greedy_action, linear_schedule, td_targets
from lifelong.agents.parts.replay import Batch, Replay
from lifelong.percepts import Percept, Signature, Transition, random_action
from lifelong.snapshot import Snapshot

_ADAM: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}


class FineTuningLearner:
    """Fine-tunes its network on whatever task comes.

    It sees a change of task when the label or the signature changes, and then starts with an empty memory and the
    epsilon schedule anew.
    """

    kept_networks: tuple[str, ...] = ("online", "target", "mean", "square")
    """Everything in the network's shape that is part of the state; `mean` and `square` are Adam's moments."""

    def __init__(self, settings: Any, rng: np.random.Generator) -> None:
        self.settings = settings
        self.rng = rng
        self.heads: bool = settings.heads
        self.layout = Layout(settings.standardise)
        self.networks: dict[str, Any] = {}
        """All are `MLP`s or, if its first task had an image, `ConvNet`s."""
        self.memories = {"recent": Replay(settings.memory)}
        self.view = -1
        self.steps: list[int] = []
        """For each view, how far its schedules have come."""
        self._lookahead = Lookahead()
        self._updates = torch.zeros((), dtype=torch.float32, device="cpu")

    def begin_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        """An episode that never ended counts as truncated where it stopped."""
        for stretch in self._lookahead.flush():
            self._store(stretch)
        self.resume_episode(signature, label, settings)

    def resume_episode(self, signature: Signature, label: str | None, settings: Any) -> None:
        view = self.layout.view(self._with_head(signature, label), label)
        self._outputs = self.layout.outputs(view)
        self._grow(settings.hidden)
        switched = view != self.view
        if switched:
            self.steps += [0] * (view + 1 - len(self.steps))
            self._switch(view, settings)
        recent, exponent = self.memories["recent"], settings.priority_exponent if settings.prioritised else 0.0
        if switched or (recent.capacity, recent.priority_exponent) != (settings.memory, exponent):
            self.memories["recent"] = Replay(settings.memory, exponent)
        self.view, self.settings = view, settings
        self._lookahead.steps, self._lookahead.discount = settings.lookahead_steps, settings.discount

    def act(self, percept: Percept) -> int:
        settings, step = self.settings, self.steps[self.view]
        epsilon = linear_schedule(step, settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps)
        if step < settings.warmup_steps or self.rng.random() < epsilon:
            return random_action(percept.mask, self.rng.random())
        q = self.networks["online"].predict(self.layout.encode(self.view, percept.obs[None])[0])
        return greedy_action(q[self._outputs], percept.mask, self.rng)

    def learn(self, life_step: int, transition: Transition) -> None:
        settings = self.settings
        self.layout.observe(self.view, transition.before.obs)
        for stretch in self._lookahead.add(life_step, transition):
            self._store(stretch)
        self.steps[self.view] += 1
        step = self.steps[self.view]
        if step % settings.target_every_steps == 0:
            self.networks["target"].flat.copy_(self.networks["online"].flat)
        if step > settings.warmup_steps and step % settings.train_every_steps == 0 and len(self.memories["recent"]):
            for _ in range(settings.gradient_steps):
                self._update()

    def policy(self, signature: Signature, label: str | None, seed: int) -> ValuePolicy:
        layout, view = self.layout.peek(self._with_head(signature, label), label)
        network, slots = self.networks["online"], layout.outputs(view)
        return ValuePolicy(
            lambda percept: in_slots(network.predict(layout.encode(view, percept.obs[None])[0]), slots), seed
        )

    def snapshot(self, name: str) -> Snapshot:
        """The learner's part of an agent's snapshot, all under keys that begin with `name`."""
        values = {
            "layout": self.layout.state(),
            "sizes": list(self.networks["online"].sizes),
            "heads": self.heads,
            "memories": list(self.memories),
            "view": self.view,
            "steps": list(self.steps),
            "updates": int(self._updates),
        }
        arrays = {f"{name}.{key}": network.flat.numpy().copy() for key, network in self.networks.items()}
        memories = [memory.snapshot(f"{name}.{key}") for key, memory in self.memories.items()]
        return Snapshot(values={name: values}, arrays=arrays).joined(
            [*memories, self._lookahead.snapshot(f"{name}.pending")]
        )

    def restore(self, snapshot: Snapshot, name: str) -> None:
        values = snapshot.values[name]
        self.layout = Layout.from_state(values["layout"])
        self.heads, self.view, self.steps = values["heads"], values["view"], list(values["steps"])
        self._allocate(values["sizes"])
        for key, network in self.networks.items():
            network.flat.numpy()[:] = snapshot.arrays[f"{name}.{key}"]
        self._updates.fill_(values["updates"])
        self.memories = {key: Replay.restored(snapshot, f"{name}.{key}") for key in values["memories"]}
        self._lookahead = Lookahead.restored(snapshot, f"{name}.pending")

    def _with_head(self, signature: Signature, label: str | None) -> Signature:
        """With `heads`, a labelled task's actions get names, and so outputs, of their own."""
        if not self.heads or label is None:
            return signature
        return replace(signature, actions=tuple(f"{label}\n{action}" for action in signature.actions))

    def _store(self, stretch: Stretch) -> None:
        self.memories["recent"].add(stretch.life_step, self.view, stretch.transition, stretch.discount, self.rng)

    def _update(self) -> None:
        """One step of Adam (Kingma and Ba 2015) on the mean Huber loss, or half the squared error, of a drawn batch."""
        settings, online = self.settings, self.networks["online"]
        batch = self._draw()
        # Copied into torch's own memory: its matrix products can round differently at another alignment.
        inputs, next_inputs = torch.from_numpy(batch.inputs).clone(), torch.from_numpy(batch.next_inputs).clone()
        values = self.networks["target"].forward(next_inputs)[-1].numpy()
        chooser = online.forward(next_inputs)[-1].numpy() if settings.double else values
        targets = td_targets(batch.rewards, batch.discounts, batch.next_allowed, values, chooser)

        activations = online.forward(inputs)
        taken = np.arange(len(targets)), batch.actions
        errors = activations[-1].numpy()[taken] - targets
        self.memories["recent"].prioritise(batch.rows[: settings.batch_size], errors[: settings.batch_size])
        if settings.loss == "huber":
            errors = np.minimum(np.maximum(errors, -1), 1)
        slope = torch.zeros_like(activations[-1])
        slope.numpy()[taken] = errors * batch.weights / len(errors)
        online.backward(activations, slope, self._gradient)

        gradient = self._gradient.flat
        if (norm := float(gradient.dot(gradient)) ** 0.5) > settings.max_gradient_norm:
            gradient *= settings.max_gradient_norm / norm
        self._penalise(gradient)
        mean, square, rate = self.networks["mean"].flat, self.networks["square"].flat, settings.learning_rate
        adam([online.flat], [gradient], [mean], [square], [], [self._updates], lr=rate, fused=True, **_ADAM)

    def _draw(self) -> Batch:
        settings = self.settings
        return self.memories["recent"].sample(settings.batch_size, self.layout, self.rng, settings.priority_correction)

    def _penalise(self, gradient: Tensor) -> None:
        """Add the gradient of any further term of the loss."""

    def _switch(self, view: int, settings: Any) -> None:
        """Prepare for another task, while the last one's memory is still there."""
        self.steps[view] = 0

    def _grow(self, hidden: tuple[int, ...]) -> None:
        """Give new sensors and actions random weights. The hidden layers keep the shape that they were born with."""
        old = self.networks
        sizes = (len(self.layout.inputs), *(old["online"].sizes[1:-1] if old else hidden), len(self.layout.actions))
        if old and old["online"].sizes == sizes:
            return
        self._allocate(sizes)
        self.networks["online"].randomise(self.rng)
        # Adam starts afresh, or its correction of the moments' bias would not fit the new weights.
        for key in old.keys() - {"mean", "square"}:
            self.networks[key].take_over(old[key])
        self._updates.zero_()
        self.networks["target"].flat.copy_(self.networks["online"].flat)

    def _allocate(self, sizes: tuple[int, ...]) -> None:
        picture = self.layout.picture()
        make = partial(MLP, sizes) if picture is None else partial(ConvNet, sizes, picture)
        self.networks = {key: make() for key in self.kept_networks}
        self._gradient = make()


class RehearsingLearner(FineTuningLearner):
    """Fills each batch up from an even sample of its past (Isele and Cosgun 2018; Rolnick et al. 2019).

    Each task that it can tell apart has a reservoir, and all are rehearsed equally often, so that a long task does not
    crowd out a short one. A task that comes back goes on with its schedules, as it has been rehearsed meanwhile.
    """

    def _store(self, stretch: Stretch) -> None:
        super()._store(stretch)
        reservoir = self.memories[f"reservoir{self.view}"]
        reservoir.add(stretch.life_step, self.view, stretch.transition, stretch.discount, self.rng)

    def _draw(self) -> Batch:
        recent = super()._draw()
        reservoir = self.memories[f"reservoir{int(self.rng.random() * len(self.steps))}"]
        if not len(reservoir):
            return recent
        rehearsed = reservoir.sample(self.settings.rehearsal_size, self.layout, self.rng)
        return Batch._make(np.concatenate([recent[field], rehearsed[field]]) for field in range(len(recent)))

    def _switch(self, view: int, settings: Any) -> None:
        self.memories.setdefault(f"reservoir{view}", Replay(settings.reservoir, reservoir=True))


class ConsolidatingLearner(FineTuningLearner):
    """Elastic weight consolidation (Kirkpatrick et al. 2017): adds consolidation / 2 × Σ F (θ - θ*)² to the loss.

    As in Huszár (2018), θ* is the network at the latest change of task and F sums the Fisher information of all tasks
    so far. With Q read as the mean of a unit Gaussian, a task's is the mean of (∂Q(s, a) / ∂θ)² over its memory.
    """

    kept_networks = (*FineTuningLearner.kept_networks, "fisher", "anchor")

    def _penalise(self, gradient: Tensor) -> None:
        drift = self.networks["online"].flat - self.networks["anchor"].flat
        gradient.addcmul_(self.networks["fisher"].flat, drift, value=self.settings.consolidation)

    def _switch(self, view: int, settings: Any) -> None:
        super()._switch(view, settings)
        online, recent = self.networks["online"], self.memories["recent"]
        if len(recent):
            batch = recent.batch(self.rng.permutation(len(recent))[: settings.fisher_samples], self.layout)
            activations = online.forward(torch.from_numpy(batch.inputs).clone())
            slope = torch.zeros_like(activations[-1])
            slope.numpy()[np.arange(len(slope)), batch.actions] = 1
            online.add_squared_gradients(activations, slope, self.networks["fisher"])
            self.networks["anchor"].flat.copy_(online.flat)
