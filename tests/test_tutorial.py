"""docs/tutorial.md, followed on its practice images. Its runs are cut short, and nothing else is changed."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, as_options, cli, code_blocks, made_up_result, store

SHORT = {"majority": {}, "resnet18_lr": {"image_size": 64}}


def compiled(path):
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", path], capture_output=True, text=True, check=False)
    return done.returncode == 0 and Path(Path(path).stem + ".pdf").exists()


@pytest.mark.long
def test_the_tutorial():
    practice, net = code_blocks("docs/tutorial.md", "python")
    subprocess.run([sys.executable, "-c", practice], check=True)
    Path("net.py").write_text(net)
    text = (ROOT / "docs/tutorial.md").read_text()
    commands = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("bench ")]
    assert len(commands) == 8
    said = []
    for command in commands:
        if command[0] == "run":
            values = SHORT.get(command[2], {"image_size": 32, "epochs": 1, "views": 2})
            command += [*as_options(values), "--trials", 2 if values else 0, "--no-track"]
        said.append(cli(*command).stdout)
    assert code_blocks("docs/tutorial.md", "text")[0] in said[0] and "sex F" in said[-1]
    page, latex, methods = (Path("leaderboard", name).read_text() for name in ("README.md", "table.tex", "methods.md"))
    assert "ranked by AUC" in page and "external, tested on site_b" in page
    assert "cv5-roc.svg" in Path("leaderboard/tables/cv5.md").read_text()
    assert all(name in latex for name in ("net.py:Net+ria", "majority+none", r"resnet18\_lr+none", "resnet18+ria"))
    assert all(part in methods for part in ("30 patients", "5-fold", "2 Optuna trials", "2 training seeds", "torch 2"))
    assert not shutil.which("pdflatex") or compiled("leaderboard/table.tex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_alone_and_within_a_paper_whatever_the_names():
    for method in ("[a]", r"\input{x}", "50%_#$&~^{", "Größe é 肩"):
        store().add(made_up_result(method, folds=3, classes=("<a>", r"\b")))
    cli("leaderboard")
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{leaderboard/table.tex}\end{document}")
    assert compiled("leaderboard/table.tex") and compiled("paper.tex")
