"""Atoms in words."""

from lifelong.agents.concept.concepts import atoms as kinds
from lifelong.agents.concept.concepts.atoms import Atom
from lifelong.agents.concept.memory.traces import ACTION, Memory
from lifelong.graph import Condition, Test

_TESTS: tuple[Test, ...] = "is", "above", "at most"


def condition_of(atom: Atom, memory: Memory) -> Condition:
    signature = memory.signature
    if atom.kind <= kinds.AT_MOST:
        name, trace = signature.sensors[atom.subject].name, atom.subject - len(memory.task.sensors)
        if trace >= 0 and memory.traces[trace].kind == ACTION:
            return Condition(f"{name} was {(*signature.actions, 'none')[int(atom.value)]}", "holds", 1)
        minus = signature.sensors[atom.other].name if atom.other >= 0 else None
        return Condition(name, _TESTS[atom.kind], atom.value, minus=minus)

    def channel(plane: int, value: float) -> str:
        return signature.planes[plane].name + ("" if signature.planes[plane].binary and value else f" {value:g}")

    subject = channel(atom.subject, atom.value)
    if atom.kind == kinds.COUNT:
        many = atom.down == kinds.MANY
        return Condition(f"number of {subject}", "above" if many else "is", atom.down - many)
    place = _place(atom) if atom.kind < kinds.OFFSET else f"{_relation(atom)} {channel(atom.other, atom.other_value)}"
    return Condition(f"{subject} {place}", "holds", 1)


def _place(atom: Atom) -> str:
    if atom.kind == kinds.CELL:
        return f"at row {atom.down}, column {atom.right}"
    return f"in row {atom.down}" if atom.kind == kinds.ROW else f"in column {atom.right}"


def _relation(atom: Atom) -> str:
    def distance(cells: int) -> str:
        return f"{abs(cells)}" if atom.kind != kinds.ZONE else "just" if abs(cells) == 1 else "far"

    vertical = f"{distance(atom.down)} {'below' if atom.down > 0 else 'above'}"
    horizontal = f"{distance(atom.right)} {'right' if atom.right > 0 else 'left'} of"
    if atom.kind == kinds.ROWS_OFF:
        return f"in the row {vertical if atom.down else 'of'}"
    if atom.kind == kinds.COLUMNS_OFF:
        return f"in the column {horizontal if atom.right else 'of'}"
    if atom.down and atom.right:
        return f"{vertical}, {horizontal}"
    return f"straight {vertical}" if atom.down else f"straight {horizontal}" if atom.right else "on"
