import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from helpers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-") for requirement in requirements}


def undeclared(files, *extras):
    declared = names(PROJECT["dependencies"]).union(*(names(PROJECT["optional-dependencies"][e]) for e in extras))
    imported = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
            imported |= {module.partition(".")[0] for module in modules}
    ours = {"bench", *(path.stem for path in ROOT.glob("tests/**/*.py"))}
    providers = packages_distributions()
    return {m for m in imported - ours - sys.stdlib_module_names if not names(providers.get(m, [m])) & declared}


def test_all_that_is_imported_is_declared():
    assert undeclared(ROOT.glob("bench/**/*.py"), "ray") == set()
    # AutoGluon is timed in an environment of its own.
    assert undeclared(ROOT.glob("tests/**/*.py"), "ray", "server", "dev") == {"autogluon"}
