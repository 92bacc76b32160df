"""Which package may import which. `docs/contributing/architecture.md` gives the reasons."""

import ast
import sys
from dataclasses import fields
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fewtag
from fewtag.regions.settings import Settings

SOURCE = Path(fewtag.__file__).parent
_BELOW_TAGGING = {"labels", "images", "formats", "encoders", "core", "regions"}
MAY_IMPORT = {
    "_common": set(),
    "labels": set(),
    "images": set(),
    "formats": {"labels", "images"},
    "encoders": {"images"},
    "core": {"labels", "encoders"},
    "regions": {"core", "encoders", "labels"},
    "evaluation": {"labels", "images", "formats"},
    "tagging": _BELOW_TAGGING,
    "papers": _BELOW_TAGGING - {"regions"} | {"tagging", "training"},
    "training": _BELOW_TAGGING | {"tagging"},
    "review": _BELOW_TAGGING - {"regions"} | {"tagging", "evaluation"},
    "cli": _BELOW_TAGGING - {"regions"}
    | {"tagging", "evaluation", "papers", "training", "review", "cluster", "research"},
}
HEAVY = {"torch", "transformers", "timm"}


def imports_of(package):
    """Each file with the dotted names that it imports, anywhere in it."""
    for path in (SOURCE / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


def test_every_package_has_its_place():
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(MAY_IMPORT)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    allowed = MAY_IMPORT[package] | {package, "_common", "__version__"}
    own = [(path, name) for path, name in imports_of(package) if name.startswith("fewtag.")]
    assert [(path.name, name) for path, name in own if name.split(".")[1] not in allowed] == []


def module_of(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions, and those for type checking alone, count too."""
    modules = {module_of(path) for path in SOURCE.rglob("*.py")}
    imported = {module: set() for module in modules}
    for path, name in imports_of(""):
        # `from package import name` takes a module, or else a name in the package.
        imported[module_of(path)] |= {
            name if name in modules else name.rpartition(".")[0]
        } & modules
    assert "fewtag.regions.prior" in imported["fewtag.regions.method"]
    TopologicalSorter(imported).prepare()


def test_the_default_method_has_few_settings():
    assert len(fields(Settings)) <= 60


@pytest.mark.parametrize(
    "package", sorted(set(MAY_IMPORT) - {"encoders", "papers", "training", "cli"})
)
def test_only_encoders_and_research_know_pytorch(package):
    assert [path.name for path, name in imports_of(package) if name.split(".")[0] in HEAVY] == []


@pytest.mark.parametrize("as_examples", [False, True])
def test_parquet_without_its_extra_explains_itself(run, tiny, tmp_path, monkeypatch, as_examples):
    (file := tmp_path / "set.parquet").write_bytes(b"PAR1" * 9)
    for module in ("pyarrow", "pyarrow.parquet"):
        monkeypatch.setitem(sys.modules, module, None)
    command = (
        ["convert", file] if as_examples else ["tag", file, "--labels", "red", "--encoder", tiny]
    )
    assert ".[parquet]" in run(*command, "--out", tmp_path / "out.csv", code=1).err
