"""Pruning inputs, and removing and merging the nodes that this leaves (thesis sections 2.4.5 and 3.3)."""

from collections.abc import Sequence

import numpy as np

from lifelong.agents.dynamic.growth import find_twin
from lifelong.agents.dynamic.network import CONCEPT, UNUSED, Network
from lifelong.agents.dynamic.settings import DynamicSettings
from lifelong.agents.parts.ledger import Ledger
from lifelong.graph import EventKind
from lifelong.percepts import Bools


def abstract(
    network: Network, nodes: Bools, settings: DynamicSettings, sensor_names: Sequence[str], ledger: Ledger
) -> None:
    """Prune these nodes' light and wide inputs, and record what followed."""
    light = (network.parameters.weight < settings.weight_threshold) & (network.kind != UNUSED)
    wide = (network.parameters.width > settings.width_threshold) & network.is_number
    doomed = (light | wide) & nodes
    if not doomed.any():
        return
    surgery = _Surgery(network, sensor_names, ledger)
    for node, slot in np.argwhere(doomed.T).tolist():
        surgery.prune(slot, node, "its weight fell" if light[slot, node] else "it grew too wide")
    surgery.settle(settings.duplicate_threshold)


class _Surgery:
    """Nodes keep their places until `settle` ends; one that has gone is left without inputs, so nothing matches it."""

    def __init__(self, network: Network, sensor_names: Sequence[str], ledger: Ledger) -> None:
        self.network, self.sensor_names, self.ledger = network, sensor_names, ledger
        self.alive = np.ones(len(network), np.bool_)
        self.unsettled: set[int] = set()

    def prune(self, slot: int, node: int, reason: str) -> None:
        network = self.network
        source = int(network.source[slot, node])
        name = f"concept {source}" if network.kind[slot, node] == CONCEPT else self.sensor_names[source]
        self.ledger.record(int(network.ids[node]), "pruned", note=f"{name}: {reason}")
        network.cut(slot, node)
        self.unsettled.add(node)

    def settle(self, within: float) -> None:
        """Deal with every node that lost an input, shallowest first, since its children may lose one in turn."""
        network = self.network
        while self.unsettled:
            node = min(self.unsettled)
            self.unsettled.remove(node)
            kind, source = network.kind[:, node].copy(), network.source[:, node].copy()
            centre = network.parameters.centre[:, node].copy()
            left = kind[kind != UNUSED].tolist()
            if not left:
                self._retire(node, None, "removed", "no input was left")
            elif left == [CONCEPT]:
                self._retire(node, int(source[kind == CONCEPT][0]), "removed", "only one concept input was left")
            else:
                tables = network.kind, network.source, network.parameters.centre
                if (twin := find_twin(kind, source, centre, *tables, within, node)) >= 0:
                    self._merge(*sorted((node, twin), key=lambda one: network.ids[one]))
        network.keep(self.alive)

    def _merge(self, elder: int, younger: int) -> None:
        """The elder becomes the mean of the two."""
        network = self.network
        centre, width, weight, bias, q = network.parameters
        own, other = (
            np.lexsort((network.source[:, node], -network.kind[:, node]))[: np.count_nonzero(network.kind[:, node])]
            for node in (elder, younger)
        )
        for table in centre, width, weight:
            table[own, elder] = (table[own, elder] + table[other, younger]) / 2
        for table in bias, q:
            table[..., elder] = (table[..., elder] + table[..., younger]) / 2
        self.ledger.record(int(network.ids[elder]), "changed")
        self._retire(younger, int(network.ids[elder]), "merged", "same inputs after pruning")

    def _retire(self, node: int, heir: int | None, fate: EventKind, note: str) -> None:
        """Its children take the concept `heir` in its place, or else lose the input."""
        network, concept = self.network, int(self.network.ids[node])
        self.ledger.record(concept, fate, heir if fate == "merged" else None, note)
        for slot, child in np.argwhere((network.kind == CONCEPT) & (network.source == concept)).tolist():
            if heir is None:
                self.prune(slot, child, "it was removed")
            else:
                network.source[slot, child] = heir
                self.ledger.record(int(network.ids[child]), "changed")
        network.kind[:, node] = UNUSED
        self.alive[node] = False
        self.unsettled.discard(node)
