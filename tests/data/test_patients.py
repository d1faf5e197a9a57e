"""Whatever looks like a patient stays in one fold, and what is unclear is asked."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import bench
from bench import BenchError
from helpers import BRIEF_RUN, cli, dicom_bytes, film, load, save, write_table

NEAREST = """
import numpy as np, bench

class Nearest(bench.Model):
    def __init__(self, train):
        self.train = train

    def scores(self, images):
        both = self.train.images, images
        known, asked = (np.sort(one.pixels.reshape(len(one), -1))[:, ::97].astype(float) for one in both)
        return np.eye(2)[self.train.labels[np.abs(asked[:, None] - known).sum(axis=2).argmin(axis=1)]]

class Memoriser(bench.Method):
    def fit(self, train, params, context):
        return Nearest(train)
"""


def write_tree(pattern, patients=12, each=3):
    for number in range(patients * each):
        patient = number // each
        save(f"data/{pattern.format(label='AB'[patient % 2], patient=patient, image=number % each)}.png", film(number))
    return "data"


def table_with(patients=24, **columns):
    rows = []
    for number in range(3 * patients):
        cells = {name: cell(number // 3, number % 3) for name, cell in columns.items()}
        rows.append({"label": "AB"[number // 3 % 2], **cells})
    return write_table(rows)


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/patient{patient}/{image}",
        "train/{label}/{patient}/visit{image}/scan",
        "{label}/images/Mr {patient}/{image}",
        "{label}/P{patient:03}_{image}",
        "{label}/{patient:04}-left-{image}",
    ],
)
def test_patients_in_paths_are_groups(pattern):
    data = write_tree(pattern)
    assert (load(data).grouping.patients, load(data).grouping.groups) == (12, 12)
    assert load(data, patient="none").grouping.groups == 36


def test_a_patient_in_two_classes_is_one_group():
    for number in range(32):
        save(f"data/{'AB'[number % 2]}/patient{number // 4}/{number}.png", film(number))
    assert (load("data").classes, load("data").grouping.groups) == (("A", "B"), 8)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("case_id", lambda patient, image: patient),
        ("Lesion No.", lambda patient, image: patient),
        ("StudyInstanceUID", lambda patient, image: f"1.2.840.{patient}"),
        ("patient", lambda patient, image: [f"{patient}", f"{patient}.0", f"00{patient}"][image]),
        ("Fallnummer", lambda patient, image: patient),
        ("who", lambda patient, image: f"Name {chr(65 + patient)}"),
        ("ref", lambda patient, image: f"HAM_{patient:05}"),
    ],
)
def test_a_column_of_patients_is_known_by_its_name_or_its_shape(header, cell):
    grouping = load(table_with(**{header: cell})).grouping
    assert (grouping.groups, grouping.patients_from) == (24, f"the column {header}")


def test_other_columns_group_nothing():
    random = np.random.default_rng(0)
    table = table_with(
        patient_age=lambda *_: random.integers(40, 60),
        patient_sex=lambda patient, _: "FM"[patient // 2 % 2],
        study=lambda patient, _: ("NLST", "PLCO")[patient // 12],
        lesion=lambda patient, _: ("benign", "malignant")[patient % 2],
        size=lambda *_: f"{random.integers(10, 30)}mm",
        x=lambda *_: random.integers(20),
        left=lambda *_: random.integers(2),
    )
    assert (load(table).grouping.patients, load(table).grouping.groups) == (None, 72)
    assert load(table, patient="Patient Sex", min_groups=1).grouping.groups == 2


@pytest.mark.parametrize("header", ["patient", "case_id", "ref"])
@pytest.mark.parametrize("blank", ["", "NA"])
def test_blank_patients_are_asked_about_and_the_printed_card_runs(header, blank):
    table = table_with(**{header: lambda patient, image: blank if image else f"P{patient}"})
    with pytest.raises(BenchError, match=r"48 row.* blank .* above.* separate") as asked:
        bench.check(table)
    Path("elsewhere").mkdir()
    Path("elsewhere/card.yaml").write_text(asked.value.card)
    assert load("elsewhere/card.yaml").grouping.groups == 24
    Path("elsewhere/card.yaml").write_text(asked.value.card.replace("above", "separate"))
    assert load("elsewhere/card.yaml").grouping.groups == 72


def test_a_few_folders_or_cases_are_asked_about():
    data = write_tree("{label}/site{patient}/{image}", patients=6)
    done = cli("check", "--data", data, status=2)
    assert "--patient folder" in done.stderr and "--patient none" in done.stderr and "patient: folder" in done.stdout
    assert [load(data, patient=answer).grouping.groups for answer in ("folder", "none")] == [6, 18]
    with pytest.raises(BenchError, match="Give --patient case_id"):
        load(table_with(6, case_id=lambda patient, image: patient))


def test_patients_above_the_classes_are_asked_about():
    data = write_tree("patient{patient}/{label}/{image}")
    with pytest.raises(BenchError, match=r"a/, b/ recur within patient0/.*--label 2"):
        load(data)
    assert (load(data, label="2").classes, load(data, label="2").grouping.groups) == (("A", "B"), 12)


@pytest.mark.parametrize("tag", ["PatientID", "StudyInstanceUID"])
def test_dicom_ids_group_and_patient_ids_settle_a_doubt(tag):
    for number in range(16):
        folder = Path("data", "AB"[number // 8], f"batch{number // 4}" if tag == "PatientID" else "")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(number)).write_bytes(dicom_bytes(np.asarray(film(number)), **{tag: f"1.{number // 2 + 1}"}))
    assert load("data").grouping.groups == 8


@pytest.mark.parametrize("kind", ["folders", "column", "copies"])
def test_a_memoriser_scores_at_chance_on_random_labels(kind):
    Path("memoriser.py").write_text(NEAREST)
    random, rows = np.random.default_rng(0), []
    for patient, label in enumerate(random.permutation(list("AB" * 30))):
        own = film(patient)
        views = [Image.fromarray(random.permutation(np.asarray(own))) for _ in range(3)]
        if kind == "copies":
            views = [own, ImageOps.mirror(own), own.rotate(90).point(lambda level: level * 1.02)]
        for number, view in enumerate(views):
            place = f"p{patient}/{number}" if kind == "folders" else 3 * patient + number
            save(path := f"data/{label}/{place}.png", view)
            rows.append(f"{path},{label},{patient}\n")
    Path("table.csv").write_text("path,label,case_id\n" + "".join(rows))
    options = BRIEF_RUN | {"data": "table.csv" if kind == "column" else "data", "protocol": "cv5"}
    leaking = bench.run("memoriser.py:Memoriser", patient="none", ignore_copies=True, **options)
    assert leaking.metrics["accuracy"] > 0.8
    assert bench.run("memoriser.py:Memoriser", **options).metrics["accuracy"] < 0.66
