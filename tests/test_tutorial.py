"""docs/tutorial.md, followed on phantoms. Its runs are cut short, and nothing else is changed."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import ROOT, as_options, cli, code_blocks, made_up_result, save, small_phantom, store

SHORT = {"majority": {}, "resnet18_lr": {"image_size": 64}}


def write_site(name, numbers):
    lines = [code_blocks("docs/tutorial.md", "csv")[0].splitlines()[0]]
    for design, label in (("Stubby", "benign"), ("Finned", "malignant")):
        for number in numbers:
            save(path := f"scans/{design}{number}.png", small_phantom(design, number))
            lines.append(f"{path},{label},{design}-{number // 2},{'FM'[number // 2 % 2]}")
    Path(f"{name}.csv").write_text("\n".join(lines))


def compiled(path):
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", path], capture_output=True, text=True, check=False)
    return done.returncode == 0 and Path(Path(path).stem + ".pdf").exists()


@pytest.mark.long
def test_the_tutorial():
    write_site("site_a", range(20))
    write_site("site_b", range(100, 106))
    Path("net.py").write_text(code_blocks("docs/tutorial.md", "python")[0])
    text = (ROOT / "docs/tutorial.md").read_text()
    commands = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("bench ")]
    assert len(commands) == 8
    said = []
    for command in commands:
        if command[0] == "run":
            values = SHORT.get(command[2], {"image_size": 32, "epochs": 1, "views": 2})
            command += [*as_options(values), "--trials", 2 if values else 0, "--no-track"]
        said.append(cli(*command).stdout)
    assert "40 images of 20 patients" in said[0] and "sex F" in said[-1]
    page, latex, methods = (Path("leaderboard", name).read_text() for name in ("README.md", "table.tex", "methods.md"))
    assert "ranked by AUC" in page and "external, tested on site_b" in page
    assert "cv5-roc.svg" in Path("leaderboard/tables/cv5.md").read_text()
    assert all(name in latex for name in ("net.py:Net+ria", "majority+none", r"resnet18\_lr+none", "resnet18+ria"))
    assert all(part in methods for part in ("20 patients", "5-fold", "2 Optuna trials", "2 training seeds", "torch 2"))
    assert not shutil.which("pdflatex") or compiled("leaderboard/table.tex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_alone_and_within_a_paper_whatever_the_names():
    for method in ("[a]", r"\input{x}", "50%_#$&~^{", "Größe é 肩"):
        store().add(made_up_result(method, folds=3, classes=("<a>", r"\b")))
    cli("leaderboard")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{leaderboard/table.tex}\end{document}")
    assert compiled("leaderboard/table.tex") and compiled("paper.tex")
