"""The difference network for networkx, and as GraphML for Cytoscape."""

from __future__ import annotations

import math
import os
import re
from typing import Any

import networkx as nx
import pandas as pd

from diffstat._files import replacing
from diffstat.record.fit import Fit
from diffstat.report.choosing import direction, require_network

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_networkx(fit: Fit) -> nx.Graph[Any]:
    require_network(fit, "a graph to export")
    layout, places = fit.layout, fit.selected
    graph = nx.Graph(estimate=layout.estimand.describe(), difference=direction(fit))
    graph.add_nodes_from(layout.variables)
    if (nodes := fit.node_table()) is not None:
        tests = nodes.to_dict("records")
        nx.set_node_attributes(graph, dict(zip(layout.variables, tests, strict=True)))
    rows = pd.DataFrame(fit.table(places)).to_dict("records")
    for (a, b), row in zip(layout.labels(places), rows, strict=True):
        graph.add_edges_from([(a, b, row)])
    return graph


def _text(name: object) -> str:
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", str(name))


def _writable(data: dict[str, Any]) -> dict[str, Any]:
    """Leave out infinite limits, which Cytoscape and Python spell differently."""
    return {
        _text(key): _text(value) if isinstance(value, str) else value
        for key, value in data.items()
        if isinstance(value, str) or math.isfinite(value)
    }


def to_graphml(fit: Fit, path: str | os.PathLike[str]) -> None:
    source = to_networkx(fit)
    graph = nx.Graph(**_writable(source.graph))
    graph.add_nodes_from(
        (_text(node), {"name": _text(node), **_writable(data)})
        for node, data in source.nodes(data=True)
    )
    if len(graph) < len(source):
        raise ValueError("two variables have the same name once written as text")
    graph.add_edges_from(
        (_text(a), _text(b), _writable(data)) for a, b, data in source.edges(data=True)
    )
    writer = nx.GraphMLWriter(graph)
    # networkx puts the graph's own data last, where a reader that goes through the file
    # in order may take them for the last edge's.
    element = writer.xml.find("graph")
    element[:] = sorted(element, key=lambda child: child.tag != "data")
    with replacing(path) as file:
        writer.dump(file)
