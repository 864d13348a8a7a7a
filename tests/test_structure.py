"""Conventions that keep start-up quick and the arrows pointing one way."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest
from helpers import PYTHON, ROOT, run

import gpubn

PACKAGE = Path(gpubn.__file__).parent
LAYERS = [
    {"errors", "arrays", "progress"},
    {"files", "options", "memory", "reach"},
    {"parallel", "tables"},
    {"backends"},
    {"constraint", "summary"},
    {"results", "simulation", "fitting"},
    {"modules", "knowledge", "scoring", "selection"},
    {"problem"},
    {"recipe"},
    {"resampling"},
    {"outcome"},
    {"learning", "module_learning", "ranking", "forest_learning", "diagnosis"},
    {"cli", "__init__"},
    {"__main__"},
]
HOMES = {"numba": "backends/cpu/", "llvmlite": "backends/cpu/", "cupy": "backends/cuda/", "mpi4py": "parallel/mpi.py"}


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in node.names:
                    yield (
                        path.relative_to(PACKAGE).as_posix(),
                        [*filter(None, getattr(node, "module", "").split(".")), *name.name.split(".")],
                    )


def test_imports_point_one_way():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    for file, module in imports():
        if module[0] == "gpubn" and module[1:] and module[1] in layer:
            assert layer[module[1]] <= layer[file.split("/")[0].removesuffix(".py")], (file, module)
        assert file.startswith(HOMES.get(module[0], "")), (file, module)


def test_every_imported_library_is_declared():
    """The tests' own dependencies would hide one that is not."""
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    declared = {re.match(r"[\w-]+", line)[0].replace("-", "_").replace("pillow", "PIL") for line in required}
    imported = {module[0] for _, module in imports()} - sys.stdlib_module_names
    assert imported - declared == {
        "gpubn",
        "anndata",
        "cupy",
        "igraph",
        "matplotlib",
        "mpi4py",
        "pgmpy",
    }  # itself; extras


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import gpubn.cli.main", "numpy numba pandas pyarrow cupy mpi4py jinja2 matplotlib igraph pgmpy"),
        ("from gpubn import learn", "numba pandas cupy mpi4py"),
        ("import gpubn; gpubn.learn(sys.argv[1], device='cpu')", "pandas cupy mpi4py"),
        ("from gpubn.results.formats import writer_for; writer_for('n.png')", "pandas matplotlib igraph pgmpy jinja2"),
    ],
)
def test_only_what_is_needed_is_imported(sample_file, code, absent):
    done = run(*PYTHON, "-c", f"import sys; {code}; print(*sys.modules)", sample_file, check=True)
    assert not set(absent.split()) & set(done.stdout.split())


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "gpubn").rglob("__init__.py")}
    assert set(listed) == found | {"gpubn.kernels"}


def test_every_public_name_loads():
    assert all(getattr(gpubn, name).__name__ == name for name in gpubn.__all__)
