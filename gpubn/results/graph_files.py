"""Networks as DOT and GraphML, for programs that draw them."""

import math
from xml.sax.saxutils import escape, quoteattr

from gpubn.files import PathLike, write_text
from gpubn.results.network import Network
from gpubn.results.renaming import Renamed, fit_for_xml, stand_ins, write_with_mapping
from gpubn.results.widths import edge_widths

DOT_FORMAT_VERSION = 1
GRAPHML_FORMAT_VERSION = 1
_XML_INFINITY = {math.inf: "Infinity", -math.inf: "-Infinity"}  # as Java, and so Cytoscape and Gephi, spell it


def write_dot(network: Network, path: PathLike) -> None:
    def quoted(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def node(name: str) -> str:
        """Graphviz would show the name `&lt;` as `<`."""
        return quoted(name) + f" [label={quoted(name.replace('&', '&amp;'))}]" * ("&" in name)

    lines = [f"// gpubn network, format {DOT_FORMAT_VERSION}", "digraph network {"]
    lines += [f"  {node(name)};" for name in network.nodes]
    edges = zip(network.edge_list, network.edge_measures(), edge_widths(network).widths.tolist(), strict=True)
    for (source, target, directed, kind), measures, width in edges:
        looks = ["dir=none"] * (not directed) + [f"style=dashed, kind={kind}"] * (kind != "edge")
        looks += [f'{quoted(name)}="{value:.6g}"' for name, value in measures.items()]
        style = ", ".join(looks + [f"penwidth={width:g}"] * bool(measures))
        lines.append(f"  {quoted(source)} -> {quoted(target)}{style and f' [{style}]'};")
    write_text(path, "\n".join([*lines, "}\n"]))


def write_graphml(network: Network, path: PathLike) -> None:
    """Every edge is an arc with the attribute `directed`, since networkx refuses a graph that mixes the two kinds."""
    written = stand_ins(network.nodes, fit_for_xml)
    ids = dict(zip(network.nodes, map(quoteattr, written), strict=True))
    keys = {name: quoteattr(name) for name in ("name", "label", "directed", "kind", *network.measures)}
    types = ["node", "string"], ["node", "string"], ["edge", "boolean"], ["edge", "string"]
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        f"<!-- gpubn network, format {GRAPHML_FORMAT_VERSION} -->",
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
    ]
    for key, (owner, type_) in zip(keys.values(), [*types, *[["edge", "double"]] * len(network.measures)], strict=True):
        lines.append(f'  <key id={key} for="{owner}" attr.name={key} attr.type="{type_}"/>')
    lines.append('  <graph id="network" edgedefault="directed">')
    for id_, name in zip(ids.values(), written, strict=True):
        text = escape(name, {"\r": "&#13;"})  # Cytoscape shows a node's name, and Gephi its label
        lines.append(f'    <node id={id_}><data key="name">{text}</data><data key="label">{text}</data></node>')
    for (source, target, directed, kind), measures in zip(network.edge_list, network.edge_measures(), strict=True):
        cells = {"directed": str(directed).lower(), "kind": kind}
        cells |= {name: _XML_INFINITY.get(value) or repr(value) for name, value in measures.items()}
        data = "".join(f"<data key={keys[name]}>{cell}</data>" for name, cell in cells.items())
        lines.append(f"    <edge source={ids[source]} target={ids[target]}>{data}</edge>")
    write_with_mapping(path, "\n".join([*lines, "  </graph>", "</graphml>\n"]), [*map(Renamed, written, network.nodes)])
