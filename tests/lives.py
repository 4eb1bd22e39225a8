"""What the tests compare lives by."""

import numpy as np

from lifelong.store import Store


def state(snapshot):
    """A snapshot as plain values, which `==` can compare."""

    def plain(arrays):
        return {name: (array.dtype.str, array.shape, np.asarray(array).tobytes()) for name, array in arrays.items()}

    experience = {name: plain(table) for name, table in snapshot.experience.items()}
    return {"values": snapshot.values, "arrays": plain(snapshot.arrays), "rows": experience, "graph": snapshot.graph}


def learned(life):
    """The agent's whole state, and the provenance of its concepts."""
    with Store(life.path) as store:
        return state(store.load()) | {"provenance": sorted(store.provenance(), key=repr)}


def measured(life):
    """The matrix and the curves, without their timings."""
    with Store(life.path) as store:
        curves = {stage: [point[:3] for point in points] for stage, points in store.curves().items()}
        return store.matrix(), curves


def returns(life, **options):
    return {task["task"]: task["mean_return"] for task in life.evaluate(**options)["tasks"]}
