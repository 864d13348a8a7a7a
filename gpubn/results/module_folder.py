"""The folder that `gpubn modules` writes."""

import tempfile
from pathlib import Path

from gpubn.errors import InputError
from gpubn.files import PARTIAL, PathLike, make_folder
from gpubn.results.lemon_tree_files import module_ids, write_lemon_tree_files
from gpubn.results.module_figure import FigureOptions, draw_modules
from gpubn.results.module_network import ModuleNetwork
from gpubn.results.tables import table_text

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
    make_folder(folder := Path(folder))
    try:
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as name:
            staged = Path(name)
            _write_files(network, staged, figures)
            fresh = {path.relative_to(staged) for path in staged.rglob("*") if path.is_file()}
            patterns = (*_ABOUT_THE_MODULES, _RUNS) if network.runs else _ABOUT_THE_MODULES
            stale = {path.relative_to(folder) for pattern in patterns for path in folder.glob(pattern)} - fresh
            for path in sorted(fresh):
                (folder / path).parent.mkdir(exist_ok=True)
                (staged / path).replace(folder / path)
            for path in stale:
                (folder / path).unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder, or make room in it."
        ) from None


def _write_files(network: ModuleNetwork, folder: Path, figures: FigureOptions | None) -> None:
    tables = network.module_columns, network.regulator_columns, network.edge_columns, network.graph_columns
    for name, columns in zip(TABLES, tables if network.regulation else tables[:1], strict=False):
        (folder / name).write_text(table_text(columns()), encoding="utf-8", newline="")
    (folder / "lemon-tree").mkdir()
    write_lemon_tree_files(network, folder / "lemon-tree")
    if figures and network.regulation:
        (folder / "figures").mkdir()
        for module_id, figure in zip(
            module_ids(network), draw_modules(network, network.regulation, figures), strict=True
        ):
            (folder / "figures" / f"module_{module_id}.svg").write_text(figure, encoding="utf-8")
