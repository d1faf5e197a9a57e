import json
import os
import subprocess
import sys
from pathlib import Path

from helpers import ROOT, TINY, as_options


def test_the_wheel_works_away_from_the_checkout(small):
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", "site", *Path().glob("*.whl")], check=True)
    shipped = {path.relative_to("site/bench") for path in Path("site/bench").rglob("*.*") if path.suffix != ".pyc"}
    source = {path.relative_to(ROOT / "bench") for path in (ROOT / "bench").rglob("*.*") if path.suffix != ".pyc"}
    assert shipped == source | {path.relative_to(ROOT) for path in ROOT.glob("search_spaces/*")}

    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    where = "from bench.tuning.space_files import SHIPPED; print(SHIPPED)"
    found = subprocess.check_output([sys.executable, "-c", where], env=environment, text=True)
    assert Path(found.strip()) == Path("site/bench/search_spaces").resolve()
    options = ["--data", small, "--protocol", "cv2", "--trials", "2", "--no-track", "--json", *as_options(TINY)]
    printed = subprocess.check_output(["site/bin/bench", "run", "--method", "resnet18_lr", *options], env=environment)
    assert [len(fold["trials"]) for fold in json.loads(printed)["folds"]] == [2, 2]
