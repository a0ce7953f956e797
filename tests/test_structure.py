"""Which folder may import which, what is installed, and what each command loads."""

import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

from support.networks import make_network

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "model": set(),
    "hdl": {"model"},
    "boards": {"model", "hdl"},
    "sim": {"model", "hdl", "boards"},
    "cli": {"model", "hdl", "boards", "sim"},
}


def package_of(path):
    return ".".join(["xnorforge", *path.parent.relative_to(ROOT).parts])


def imports(path):
    """The absolute name of everything that a file imports, in functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package_of(path))
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_folders_import_only_those_below_them(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        names = [name.split(".") for name in imports(path)]
        ours = {name[1] for name in names if name[0] == "xnorforge"}
        assert ours <= MAY_IMPORT[folder] | {folder}, path
        assert not {name[0] for name in names} & {*MAY_IMPORT, "bench", "support"}, path


def test_every_package_and_data_file_is_installed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    files = [
        path
        for folder in MAY_IMPORT
        for path in (ROOT / folder).rglob("[!.]*.*")
        if "__pycache__" not in path.parts
    ]
    assert {package_of(path) for path in files} == set(settings["packages"])
    patterns = ["*.py", *settings["package-data"]["*"]]
    assert [path for path in files if not any(map(path.match, patterns))] == []


def modules_after(code, *arguments):
    report = "import sys; print(*sys.modules)"
    command = [sys.executable, "-P", "-c", f"{code}\n{report}", *map(str, arguments)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=300)
    return set(done.stdout.splitlines()[-1].split())


COMMAND = "import sys; from xnorforge.cli.main import main; assert main(sys.argv[1:]) == 0"


def test_help_and_info_load_nothing_heavy(tmp_path):
    heavy = {"torch", "numba", "amaranth", "onnx", "sklearn", "matplotlib"}
    assert not modules_after(COMMAND, "--help") & (heavy | {"numpy", "rich"})
    make_network(4, [2]).save(tmp_path / "net.bnn")
    assert not modules_after(COMMAND, "info", tmp_path / "net.bnn") & heavy


def test_only_training_loads_torch():
    modules = [
        f"{package_of(path)}.{path.stem}".removesuffix(".__init__")
        for folder in MAY_IMPORT
        for path in (ROOT / folder).rglob("*.py")
        if not {"training", "benches"} & set(path.relative_to(ROOT).parts)
    ]
    loaded = modules_after("\n".join(f"import {name}" for name in modules))
    assert "xnorforge.sim" in loaded
    assert "torch" not in loaded
