"""No command replaces or removes a file that it did not write."""

import shutil
from pathlib import Path

import pytest

import bench
from bench import BenchError
from helpers import BRIEF_RUN, TINY, made_up_result, store, write_phantoms


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and "home" not in path.parts}


@pytest.fixture
def manifest():
    lines = [f"{path},{path.parent.name}\n" for path in write_phantoms("data").glob("*/*")]
    Path("m.csv").write_text("path,label\n" + "".join(lines))
    bench.run("majority", data="m.csv", **BRIEF_RUN)
    return "m.csv"


WRITERS = {
    "export": lambda out: bench.export("majority", out, data="m.csv"),
    "check": lambda out: bench.check("m.csv", protocol="cv2", out=out),
}


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_replaces_only_its_own_unchanged_self(manifest, command):
    write = WRITERS[command]
    write("out")
    write("out")
    shutil.copy("out", "copy")
    Path("link").symlink_to("out")
    Path("notes.txt").write_text("mine")
    write("edited")
    Path("edited").write_bytes(Path("edited").read_bytes() + b"a remark")
    before = contents()
    for out in (manifest, "data/Finned/0.png", "notes.txt", "copy", "link", "edited", ".", "data"):
        with pytest.raises(BenchError, match="--out"):
            write(out)
    assert contents() == before


def test_predict_replaces_no_file_with_its_maps_or_its_table(small):
    bench.fit("test_resnet_lr", data=small, set=TINY, **BRIEF_RUN)
    for _ in range(2):
        report = bench.predict("model", small / "Finned/0.png", explain="maps")
    for path, write in (
        (report.predictions[0].explanation, lambda: bench.predict("model", small / "Finned/0.png", explain="maps")),
        ("mine.csv", lambda: report.to_csv("mine.csv")),
    ):
        Path(path).write_text("mine")
        with pytest.raises(BenchError, match="left alone"):
            write()
        assert Path(path).read_text() == "mine"


@pytest.mark.parametrize("name", ["leaderboard.csv", "README.md", "figures/cv3-intervals.svg"])
def test_a_leaderboard_overwrites_nothing_of_the_users(name):
    store().add(made_up_result(folds=3))
    Path("board/figures").mkdir(parents=True)
    Path("board", name).write_text("row,score\nmine,1\n")
    with pytest.raises(BenchError, match=name):
        bench.leaderboard("board")
    assert [path for path in contents("board") if "results" not in path.parts] == [Path("board", name)]
    assert Path("board", name).read_text() == "row,score\nmine,1\n"


def test_a_leaderboard_removes_its_outdated_files_and_no_copy_of_them(start_afresh):
    kept, dropped = made_up_result("a", folds=3), made_up_result("b", folds=3)
    store().add(kept)
    store().add(dropped)
    bench.leaderboard()
    generated = [*Path("leaderboard/figures").iterdir(), *Path("leaderboard/rows").iterdir()]
    copies = [Path(shutil.copy(path, path.with_stem(f"my-{path.stem}"))) for path in generated]
    Path(f"leaderboard/results/{dropped.id}.json").unlink()
    start_afresh("other")
    store().add(kept)
    bench.leaderboard()
    bench.leaderboard("fresh")
    left = {path.relative_to("leaderboard") for path in contents("leaderboard").keys() - copies}
    assert len(copies) == 8 and all(path.exists() for path in copies)
    assert left == {path.relative_to("fresh") for path in contents("fresh")}
