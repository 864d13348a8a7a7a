"""Reports: one HTML file that needs no network. The page's scripts get their data as JSON inside it."""

from collections.abc import Sequence
from typing import Any

from gpubn import __version__
from gpubn.files import PathLike, write_text
from gpubn.results.html import render
from gpubn.results.json_files import json_number
from gpubn.results.module_network import ModuleNetwork
from gpubn.results.network import Network
from gpubn.results.tables import Columns
from gpubn.results.widths import edge_widths

FORMAT_VERSION = 1


def write_network_report(network: Network, path: PathLike) -> None:
    summary, (widths, meaning) = network.summary, edge_widths(network)
    facts = {
        "variables": len(network.nodes),
        "observations": summary.get("data", {}).get("observations"),
        "edges": len(network.edge_list),
        "directed": sum(edge.directed for edge in network.edge_list),
        "tests": summary.get("tests") or None,
        "seconds": summary.get("seconds") and round(summary["seconds"], 2),
    }
    run = {"device": summary.get("device", {}).get("by_rank", [])[:1]} | {
        key: summary.get(key) for key in ("ranks", "threads")
    }
    data = {"nodes": network.nodes, "edges": _for_json(network.edge_columns()), "widths": widths.tolist()}
    looks = {"meaning": meaning, "dashes": any(edge.kind != "edge" for edge in network.edge_list)}
    about = {"run": _given(run | summary.get("versions", {})), "phases": summary.get("phases", {})}
    write_text(path, _page("network.html", summary, summary.get("settings", {}), facts, data=data, **looks, **about))


def module_report(network: ModuleNetwork, figures: Sequence[str]) -> str:
    """It says nothing of the machine or the time, so that equal results are equal folders."""
    summary, members = network.summary, network.module_columns()
    regulators = network.regulator_columns() if network.regulation else {}
    facts = {
        "modules": len(network.module_names),
        "genes in modules": len(set(members["gene"])),
        "genes": len(network.expression.genes),
        "observations": network.expression.values.shape[1],
    }
    data = {"modules": network.module_names, "figures": figures}
    tables = {"members": _for_json(members), "regulators": _for_json(regulators)}
    settings = {name: value for name, value in summary.get("settings", {}).items() if name != "balance"}
    return _page("modules.html", summary, settings, facts, data=data | tables)


def _page(template: str, summary: dict[str, Any], settings: dict[str, Any], facts: dict[str, Any], **more: Any) -> str:
    stamp = f"gpubn {__version__}, report format {FORMAT_VERSION}"
    warnings = summary.get("warnings", ())
    return render(template, stamp=stamp, facts=_given(facts), settings=_given(settings), warnings=warnings, **more)


def _given(entries: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flat, and without what was not set."""
    flat: dict[str, Any] = {}
    for name, value in entries.items():
        if isinstance(value, dict):
            flat |= _given(value, f"{prefix}{name} ")
        elif value is not None and value != []:
            flat[prefix + name] = value
    return flat


def _for_json(columns: Columns) -> Columns:
    return {
        name: [*map(json_number, column)] if column and isinstance(column[0], float) else column
        for name, column in columns.items()
    }
