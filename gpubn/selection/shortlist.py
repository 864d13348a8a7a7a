"""`--select`: the genes that a list, a rank product or a forest passes on to a network."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpubn.arrays import Floats, Ints
from gpubn.errors import InputError, warn
from gpubn.options import check_whole
from gpubn.results.random_forest import RandomForest
from gpubn.results.rank_product import CUTOFF, RankProduct, called
from gpubn.results.tables import Columns
from gpubn.tables.gene_lists import list_genes

_IMPORTANCE = "mean_decrease_accuracy"


def read_selection(source: Any, top: int | None, genes: Sequence[str]) -> Ints | None:
    """The numbers of the selected genes, or None for all."""
    check_whole("top", top, 2, optional=True)
    if source is None:
        if top:
            raise InputError("--top goes with --select. For the variables that vary most, use --top-variable.")
        return None
    columns = _columns_of(source)
    selected = list_genes(_best_first(columns, top) if columns else source, genes, "selected genes")[:top]
    if len(selected) < 2:
        raise InputError("--select names only one gene of the table. A network needs two or more.")
    if top and len(selected) < top:
        warn(f"--top asks for {top:,} genes, but --select offers only {len(selected):,}.")
    return selected


def _columns_of(source: Any) -> Columns | None:
    """If it is the result of a selection method, in any form."""
    if isinstance(source, RankProduct | RandomForest):
        return source.columns() if isinstance(source, RankProduct) else source.tables["importance"]
    if hasattr(source, "columns"):
        return source.to_dict("list") if {"rank_up", _IMPORTANCE} & set(source.columns) else None
    if not isinstance(source, str | os.PathLike):
        return None
    from gpubn.tables.rows import read_cells, read_text_bytes

    path = Path(source) / "importance.tsv" if Path(source).is_dir() else Path(source)
    content = read_text_bytes(path).lower().replace(b" ", b"_")
    if b"rank_up" not in content and _IMPORTANCE.encode() not in content:
        return None
    return {heading.lower().replace(" ", "_"): cells for heading, *cells in zip(*read_cells(path), strict=True)}


def _best_first(columns: Columns, top: int | None) -> list[str]:
    """All that are ranked, or without `top` those that stand out. Ties go by name."""

    def numbers(name: str) -> Floats:
        return np.array([str(cell).replace(",", ".").replace("NA", "nan") or "nan" for cell in columns[name]], float)

    try:
        genes = np.array([*map(str, columns["gene"])], object)
        if _IMPORTANCE in columns:
            keys, rule = -numbers(_IMPORTANCE), "a positive importance"
            wanted = keys < 0
        else:
            up, down = (numbers(f"rank_{way}") for way in ("up", "down"))
            keys, rule = np.minimum(up, down), f"a pfp under {CUTOFF}"
            wanted = called(up, numbers("pfp_up")) | called(down, numbers("pfp_down"))
    except (KeyError, ValueError) as error:
        raise InputError(
            f"The table in --select lacks a column or a number ({error}). Give it as it was written."
        ) from None
    if not top and wanted.sum() < 2:
        raise InputError(f"Fewer than two genes in --select have {rule}. Add --top to take the best ones anyway.")
    order = np.lexsort((genes, keys))
    return genes[order[(keys == keys if top else wanted)[order]]].tolist()
