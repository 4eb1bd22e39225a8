"""Writes the current concept graph as GraphML, DOT or JSON, or copies the whole store."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

lazy import networkx

from lifelong.core.errors import LifelongError, unknown
from lifelong.core.text import assignments, printable
from lifelong.report import queries
from lifelong.report.formats import amount
from lifelong.report.saving import saving
from lifelong.store import Store
from lifelong.store.records import KnownConcept, Link

SUFFIXES = {".graphml": "graphml", ".dot": "dot", ".gv": "dot", ".json": "json", ".db": "sqlite", ".sqlite": "sqlite"}
_LABEL_CONDITIONS = 4
_DOT_PIECE = 2_000
"""Graphviz reads no quoted string beyond 16,384 bytes, so longer text goes in pieces."""

Attributes = dict[str, str | int | float]


def export(store: Store, path: Path, format: str | None = None) -> None:
    """`format` is graphml, dot, json or sqlite; by default, what the file's suffix says."""
    format = format.casefold() if format else SUFFIXES.get(path.suffix.casefold())
    if format is None:
        raise LifelongError(
            f"Cannot tell a format from {path.name!r}. End it in {', '.join(SUFFIXES)}, or give --format."
        )
    if format not in SUFFIXES.values():
        raise unknown("format", format, SUFFIXES.values())
    with saving(path) as draft:
        if format == "sqlite":
            store.copy_to(draft)
            return
        concepts = store.concepts()
        living = {known.concept.id for known in concepts}
        links = [Link(k.concept.id, *edge) for k in concepts for edge in k.concept.edges if edge.target in living]
        with draft.open("w", encoding="utf-8") as file:
            _WRITERS[format](file, concepts, links)


def _write_json(file: TextIO, concepts: list[KnownConcept], links: list[Link]) -> None:
    """The node-link layout that networkx and D3 read."""
    nodes, edges = [queries.concept(known) for known in concepts], [link._asdict() for link in links]
    file.write(json.dumps({"directed": True, "multigraph": True, "graph": {}, "nodes": nodes, "edges": edges}))


def _node(known: KnownConcept) -> Attributes:
    """Flat attributes, as GraphML and DOT need them."""
    concept = known.concept
    numbers = {f"q:{action}": value for action, value in concept.q.items()}
    numbers |= {f"action:{name}": value for name, value in (concept.action or {}).items()}
    for sensor, slopes in concept.slopes().items():
        numbers |= {f"slope:{name}/{sensor}": slope for name, slope in slopes.items()}
    return _given(
        kind=concept.kind,
        born_in=known.born_in,
        born_stage=known.born_stage,
        born_step=known.born_step,
        contexts=" ".join(map(str, concept.contexts)),
        conditions=" and ".join(map(str, concept.conditions)),
        importance=float(concept.importance),
        best_action=max(concept.q, key=concept.q.__getitem__, default=None),
        value=concept.value,
    ) | {name: float(value) for name, value in numbers.items()}


def _edge(link: Link) -> Attributes:
    return _given(kind=link.kind, weight=float(link.weight), action=link.action)


def _given(**values: Any) -> Attributes:
    return {name: value for name, value in values.items() if value is not None}


def _write_graphml(file: TextIO, concepts: list[KnownConcept], links: list[Link]) -> None:
    def text(attributes: Attributes) -> Attributes:
        """XML cannot hold control characters, even escaped."""
        return {printable(name): printable(v) if isinstance(v, str) else v for name, v in attributes.items()}

    graph = networkx.MultiDiGraph()
    graph.add_nodes_from((known.concept.id, text(_node(known))) for known in concepts)
    graph.add_edges_from((link.source, link.target, key, text(_edge(link))) for key, link in enumerate(links))
    networkx.write_graphml(graph, file.buffer, prettyprint=False)


def _write_dot(file: TextIO, concepts: list[KnownConcept], links: list[Link]) -> None:
    file.write("digraph concepts {\n  rankdir=LR;\n  node [shape=box, style=rounded];\n")
    for known in concepts:
        file.write(f"  {known.concept.id} [{_dot_attributes(list(_label(known)), _node(known))}];\n")
    for link in links:
        # To Graphviz, `weight` is a layout hint that must not be negative.
        attributes = {"strength" if name == "weight" else name: value for name, value in _edge(link).items()}
        file.write(f"  {link.source} -> {link.target} [{_dot_attributes([link.kind], attributes)}];\n")
    file.write("}\n")


def _label(known: KnownConcept) -> Iterator[str]:
    concept = known.concept
    yield f"#{concept.id} from {known.born_in}"
    yield from map(str, concept.conditions[:_LABEL_CONDITIONS])
    if len(concept.conditions) > _LABEL_CONDITIONS:
        yield f"and {len(concept.conditions) - _LABEL_CONDITIONS} more"
    if concept.q:
        action = max(concept.q, key=concept.q.__getitem__)
        yield f"→ {action} ({amount(concept.q[action])})"
    if concept.action:
        yield from (f"→ {part}" for part in assignments(concept.action, _LABEL_CONDITIONS))
        yield f"value {amount(concept.value)}"


def _dot_attributes(label: list[str], attributes: Attributes) -> str:
    lines = ' + "\\n" + '.join(_dot_string(line.replace("&", "&amp;")) for line in label)  # Labels expand entities.
    return ", ".join([f"label={lines}", *(f"{_dot_string(k)}={_dot_string(v)}" for k, v in attributes.items())])


def _dot_string(value: object) -> str:
    text = printable(value)
    pieces = [text[start : start + _DOT_PIECE] for start in range(0, len(text) or 1, _DOT_PIECE)]
    return " + ".join('"' + piece.replace("\\", "\\\\").replace('"', '\\"') + '"' for piece in pieces)


_WRITERS: dict[str, Callable[[TextIO, list[KnownConcept], list[Link]], None]] = {
    "graphml": _write_graphml,
    "dot": _write_dot,
    "json": _write_json,
}
