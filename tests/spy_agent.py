"""A user's own agent that writes down what it is told, and always takes the action that its settings name."""

from lifelong.agents import protocol
from lifelong.snapshot import Snapshot


class SpySettings(protocol.Settings):
    action: int = 0
    note: str = ""


class Habit:
    def __init__(self, action, label):
        self.action, self.label, self.observed = action, label, []

    def act(self, percept):
        return self.action

    def observe(self, transition):
        self.observed.append(transition)


class Spy:
    Settings = SpySettings
    policies = []

    def __init__(self, settings, seed):
        self.action, self.episodes, self.endings = settings.action, [], []

    def begin_episode(self, signature, label, settings):
        self.action = settings.action
        self.episodes.append([label, settings.action, settings.note])

    def act(self, percept):
        return self.action

    def learn(self, transition):
        self.endings.append([transition.terminated, transition.truncated])

    def policy(self, signature, label, seed):
        Spy.policies.append(Habit(self.action, label))
        return Spy.policies[-1]

    def size(self):
        return {"experience": len(self.endings)}

    def snapshot(self):
        return Snapshot(values={"action": self.action, "episodes": list(self.episodes), "endings": list(self.endings)})

    def restore(self, snapshot):
        self.__dict__.update(snapshot.values)
