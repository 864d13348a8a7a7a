"""The folder that `gpubn modules` writes."""

from pathlib import Path

from gpubn.files import PathLike, replacing_files
from gpubn.results.lemon_tree_files import module_ids, write_lemon_tree_files
from gpubn.results.module_figure import FigureOptions, draw_modules
from gpubn.results.module_network import ModuleNetwork
from gpubn.results.report import module_report
from gpubn.results.tables import table_text, warn_of_formulas

TABLES = ("modules.tsv", "regulators.tsv", "edges.tsv", "module_graph.tsv")
_ABOUT_THE_MODULES = (
    *TABLES,
    "lemon-tree/regulators.*reg.txt",
    "lemon-tree/regulators.xml.gz",
    "figures/module_[0-9]*.svg",
)
_RUNS = "lemon-tree/cluster.[0-9]*.txt"


def write_folder(network: ModuleNetwork, folder: PathLike, figures: FigureOptions | None) -> None:
    """Nothing in the folder changes until every file is complete. An earlier result's files go; all others stay."""
    with replacing_files(folder, (*_ABOUT_THE_MODULES, _RUNS) if network.runs else _ABOUT_THE_MODULES) as staged:
        _write_files(network, staged, figures)
    warn_of_formulas(network.expression.genes, folder)


def _write_files(network: ModuleNetwork, folder: Path, figures: FigureOptions | None) -> None:
    tables = network.module_columns, network.regulator_columns, network.edge_columns, network.graph_columns
    for name, columns in zip(TABLES, tables if network.regulation else tables[:1], strict=False):
        (folder / name).write_text(table_text(columns()), encoding="utf-8", newline="")
    (folder / "lemon-tree").mkdir()
    write_lemon_tree_files(network, folder / "lemon-tree")
    drawn = draw_modules(network, network.regulation, figures) if figures and network.regulation else []
    if drawn:
        (folder / "figures").mkdir()
        for module_id, figure in zip(module_ids(network), drawn, strict=True):
            (folder / "figures" / f"module_{module_id}.svg").write_text(figure, encoding="utf-8")
    (folder / "report.html").write_text(module_report(network, drawn), encoding="utf-8", newline="")
