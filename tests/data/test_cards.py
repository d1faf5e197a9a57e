import shutil
from pathlib import Path

import pytest

import bench
from bench import BenchError
from bench.data.cards import read_card
from helpers import BRIEF_RUN, ROOT, film, load, mlflow_runs, save, write_phantoms

CARD = """
name: Eye clinic
credit: By <b>a clinic</b>
images: all eyes
table: grades.csv
label: DR
missing: ["-", 9]
exclude: "007_*"
patient_pattern: (\\d+)_O
"""


def test_a_card_says_how_a_dataset_is_read():
    lines = ["Name,DME,DR"]
    for number in range(32):
        name = f"{number // 2:03}_O{'DS'[number % 2]}"
        save(f"set/all eyes/batch{number % 3}/{name}.jpg", film(number))
        lines.append(f"{name},0,{('0', 'NA', '0', 'NA', '0', 'NA', '-', 'NA', '9.0', '0')[number // 2 % 10]}")
    Path("set/grades.csv").write_text("\n".join(lines))
    Path("set/card.yaml").write_text(CARD)
    dataset = load("set/card.yaml")
    assert (dataset.name, dataset.classes, dataset.grouping.patients) == ("Eye-clinic", ("0", "NA"), 13)
    assert dataset.notes == ("Passed over 4 image(s) whose label is missing.",)
    saved = bench.fit("majority", data="set/card.yaml", **BRIEF_RUN)
    assert r"By \<b\>a clinic" in bench.leaderboard().page.read_text()
    assert len(bench.predict(saved.folder, "set/card.yaml").predictions) == 30
    assert "batch0/000_OD.jpg" in bench.export("majority", data="set/card.yaml").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("images: data\npatients: x", "patients: Extra.*may have"),
        ("name: x", "where its `images` lie"),
        ("images: absent", "does not exist"),
        ("images: data\npatient_pattern: '('", "patient_pattern"),
        ("images: data\npatient_pattern: zzz", "finds nothing in Finned/0.png"),
        ("images: data\ninclude: '*.tif'", "no images that its card includes"),
        ("images: data\nstudy: os", "study: Extra"),
    ],
)
def test_a_faulty_card_names_the_cause(text, cause):
    write_phantoms("data", 2)
    Path("card.yaml").write_text(text)
    with pytest.raises(BenchError, match=cause):
        load("card.yaml")


@pytest.mark.parametrize("path", sorted(ROOT.glob("datasets/*.yaml")), ids=lambda path: path.stem)
def test_the_benchmarks_cards_are_short_and_give_credit(path):
    card = read_card(path)
    assert card.name == path.stem and "licence" in card.credit and len(path.read_text().splitlines()) <= 12


def test_a_name_is_no_part_of_an_id_and_two_datasets_may_share_one(small):
    options = BRIEF_RUN | {"track": True}
    first = bench.run("majority", data=shutil.copytree(small, "one/scans"), **options)
    assert first.spec.data.name == "scans"
    assert bench.run("majority", data=shutil.copytree(small, "renamed"), **options).id == first.id
    other = bench.run("majority", data=write_phantoms("two/scans", 5), **options)
    assert len({run.info.experiment_id for run in mlflow_runs()[1].values()}) == 4
    names = [f"scans-{result.spec.data.digest[:8]}" for result in (first, other)]
    assert sorted(path.name for path in bench.leaderboard("both").overview.parent.glob("datasets/*")) == sorted(names)
    assert bench.leaderboard(dataset=names[1]).tables[0].rows[0].runs[0].id == other.id
