"""Makes concepts that were trained in imagination the context's own: gives them ids, and tells the ledger."""

from collections.abc import Mapping

import numpy as np

from lifelong.agents.concept.concepts.smooth import Smooth
from lifelong.agents.parts.ledger import Ledger
from lifelong.percepts import Signature


def publish(
    new: Smooth, old: Smooth, names: Mapping[int, int], merged: Mapping[int, int], signature: Signature, ledger: Ledger
) -> tuple[Smooth, dict[int, int]]:
    """`names` gives the life's id for each of the population's that is among the `old`. The result does for the new.

    An id is never used again, so a concept that comes back with an incumbent is born anew.
    """
    places = {concept: k for k, concept in enumerate(old.ids.tolist())}
    given = {own: names[own] if names.get(own) in places else ledger.birth(None) for own in new.ids.tolist()}
    heirs = {names[own]: given[heir] for own, heir in merged.items() if own in names and heir in given}
    for concept in sorted(places.keys() - set(given.values())):
        if concept in heirs:
            ledger.record(concept, "merged", other=heirs[concept])
        else:
            ledger.record(concept, "removed", note="it was idle, or others did better")
    kept = [(k, concept) for k, concept in enumerate(given.values()) if concept in places]
    now, before = [k for k, _ in kept], [places[concept] for _, concept in kept]
    moved = (new.q[now] != old.q[before]).any(1) | (new.widths[:, now] != old.widths[:, before]).any(0)
    ledger.touch("changed", old.ids[before][moved].tolist())
    lost = np.isinf(new.widths[:, now]) & np.isfinite(old.widths[:, before])
    for k, sensor in np.argwhere(lost.T).tolist():
        ledger.record(kept[k][1], "pruned", note=signature.sensors[sensor].name)
    return new._replace(ids=np.array(list(given.values()), np.int64)).by_id(), given
