import shutil
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest

import bench
from bench import BenchError
from bench.data import limits
from bench.data.protocols import protocol_named
from bench.data.sources import folders
from bench.data.sources.phantoms import DESIGNS
from helpers import cli, dicom_bytes, film, load, outcome, save, small_phantom, write_phantoms


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}.{number}.PNG",
        "export/images/{name}.{number}.png",
        "wrapper/{name}/study/{number}.Png",
        "Training Set/{name}/снимок {number}.png",
        "seg_train/seg_train/{name}/{number}.png",
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_any_layout_is_the_same_dataset(small, pattern, zipped):
    folder = write_phantoms("data", pattern=pattern)
    for stray in (".DS_Store", "__MACOSX/Finned/._0.png", "Thumbs.db", ".ipynb_checkpoints/a.png", "README.md"):
        (folder / stray).parent.mkdir(parents=True, exist_ok=True)
        (folder / stray).write_bytes(b"\0junk")
    assert load(shutil.make_archive("data", "zip", folder) if zipped else folder).digest == load(small).digest


def with_splits(train="train", test="test"):
    folder = write_phantoms("data", pattern=f"{train}/{{name}}/{{number}}.png")
    for name in DESIGNS:
        (folder / test / name).mkdir(parents=True)
        (folder / train / name / "7.png").rename(folder / test / name / "7.png")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test"),
        ("TRAINING", "Testing"),
        ("1_TrainImages", "valid-set"),
        ("training_folder", "test_folder"),
        ("train_xray", "unseen"),
    ],
)
def test_splits_are_pooled_unless_the_protocol_keeps_them(small, names):
    folder = with_splits(*names)
    pooled = load(folder)
    assert pooled.digest == load(small).digest
    assert any("Pooled" in note for note in pooled.notes)
    kept = load(folder, keep_split=True)
    ((train, test),) = protocol_named("given").folds(kept, 0)
    assert (len(train), {kept.pictures[at].paths[0].split("/")[0] for at in test}) == (28, {names[1]})


def test_a_given_split_that_leaks_is_refused_or_mended():
    folder = with_splits()
    small_phantom("Finned", 7).save(folder / "train/Finned/again.jpg", quality=90)
    with pytest.raises(BenchError, match=r"again\.jpg: its patient or a near-copy is in the test split"):
        load(folder, keep_split=True)
    assert len(load(folder, keep_split=True, skip_bad=True).labelled) == 32


def test_a_class_may_be_called_test():
    folder = write_phantoms("data")
    (folder / "Finned").rename(folder / "test")
    assert "test" in load(folder).classes


def test_a_stranger_among_split_folders_is_named():
    folder = with_splits()
    write_phantoms(folder / "extra", 1)
    with pytest.raises(BenchError, match="beside it lies extra"):
        load(folder)


def test_labels_in_both_folders_and_names_must_agree(small):
    assert load(write_phantoms("agreeing", pattern="{name}/{name}.{number}.png")).digest == load(small).digest
    with pytest.raises(BenchError, match="could be the folders, or the names"):
        load(write_phantoms("batches", pattern="batch{number}/{name}.{number}.png"))


def test_all_problems_come_in_one_message_and_can_be_skipped(small):
    folder = write_phantoms("data")
    (folder / "Finned/broken.jpg").write_bytes(b"\xff\xd8\xff nonsense")
    small_phantom("Finned", 20).save(folder / "Finned/twice.png")
    shutil.copy(folder / "Finned/twice.png", folder / "Stubby/twice.png")
    small_phantom("Finned", 21).save(folder / "loose.png")
    (folder / "Rare").mkdir()
    small_phantom("Finned", 22).save(folder / "Rare/0.png")
    command = ["run", "--method", "majority", "--data", folder, "--protocol", "cv4", "--budget", "quick", "--no-track"]
    message = cli(*command, status=2).stderr
    for expected in ("broken.jpg", "Stubby/twice.png", "loose.png", "'Rare'", "--skip-bad"):
        assert expected in message
    assert not bench.status()
    assert cli(*command, "--skip-bad").stderr.count("Left out") == 4
    assert bench.status()[0].spec.data.digest == load(small).digest


def test_identical_files_count_once(small):
    folder = write_phantoms("data")
    shutil.copy(folder / "Finned/0.png", folder / "Finned/0 - Copy.png")
    assert load(folder).digest == load(small).digest


def test_classes_that_differ_only_in_case_are_ambiguous():
    folder = with_splits()
    (folder / "test/Finned").rename(folder / "test/finned")
    with pytest.raises(BenchError, match="differ only in case"):
        load(folder)


def write_dicoms(patient_of):
    for name in DESIGNS:
        Path("scans", name).mkdir(parents=True)
        for number in range(4):
            content = dicom_bytes(np.asarray(small_phantom(name, number)), PatientID=patient_of(name, number))
            Path("scans", name, ("IM0", "1.2.840.1", "a.DCM", "b.dcm")[number]).write_bytes(content)
    return "scans"


@pytest.mark.parametrize(
    ("patient_of", "groups", "note"),
    [
        (lambda c, n: f"{c}{n // 2}", 8, None),
        (lambda c, n: "", 16, "blank"),
        (lambda c, n: "12345", 16, "same patient"),
    ],
)
def test_dicom_is_grouped_by_usable_patient_ids(patient_of, groups, note):
    dataset = load(write_dicoms(patient_of))
    assert len(set(dataset.labelled.groups)) == groups
    assert any(note in line for line in dataset.notes) if note else not dataset.notes


def test_a_manifests_patient_wins_over_dicoms():
    paths = sorted(Path(write_dicoms(lambda name, number: f"{name}{number // 2}")).glob("*/*"))
    Path("m.csv").write_text(
        "path,label,patient\n" + "".join(f"{p},{p.parent.name},P{n}\n" for n, p in enumerate(paths))
    )
    assert len(set(load("m.csv").labelled.groups)) == 16


def test_limits_refuse_before_decoding(small, monkeypatch):
    monkeypatch.setattr(folders, "MAX_ARCHIVE_BYTES", 1000)
    with pytest.raises(BenchError, match="unpacks to more than"):
        load(shutil.make_archive("data", "zip", small))
    monkeypatch.undo()
    with zipfile.ZipFile(small.parent / "many.zip", "w") as archive:
        for number in range(limits.MAX_IMAGES + 1):
            archive.writestr(f"a.{number}.png", b"")
    with pytest.raises(BenchError, match="more than 50,000 images"):
        load(small.parent / "many.zip")


def test_the_xrays_give_one_result_in_every_form(xrays, monkeypatch):
    files = sorted(xrays.glob("*.jpg"))
    for number, path in enumerate(reversed(files)):
        (target := Path("sorted", path.name.split(".")[0], f"{number}.jpg")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    Path("m.csv").write_text("path,label\n" + "".join(f"{path},{path.name.split('.')[0]}\n" for path in files))
    options = {"budget": "paper", "set": {"image_size": 32, "weights": "none"}, "track": False}
    results = []
    for number, source in enumerate((xrays, "sorted", shutil.make_archive("sorted", "zip", "sorted"), "m.csv")):
        monkeypatch.setenv("BENCH_HOME", f"home{number}")
        results.append(outcome(bench.run("resnet18_gnb", data=source, **options)))
    assert results[0]["spec"]["data"]["name"] == "shoulder-implants"
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{label}/scan ({n}).png", "{label}/scan ({n})_mask.png"),
        ("{label}/{n}.png", "{label}/{n}-d.bmp"),
        ("images/{label}/{n}.png", "masks/{label}/{n}.png"),
        ("bilder/{label}/{n}.png", "umrisse/{label}/{n}.jpg"),
        ("{label}/images/{n}.png", "{label}/masks/{n}.png"),
    ],
)
def test_masks_are_passed_over_and_counted(image, mask):
    for n in range(12):
        save("data/" + image.format(label="AB"[n % 2], n=n), film(n, 128))
        save("data/" + mask.format(label="AB"[n % 2], n=n), film(n, 128).point(lambda level: 255 * (level > 190)))
    dataset = load("data")
    assert (dataset.classes, len(dataset.labelled)) == (("A", "B"), 12)
    assert dataset.notes[0].startswith("Passed over 12 segmentation mask(s)")


def test_a_class_called_mask_and_a_class_of_drawings_are_kept():
    for n in range(4):
        save(f"data/mask/{n}.png", film(n))
        save(f"data/none/{n}.png", film(n + 10))
        save(f"data/drawn/{n}.png", film(n + 20).point(lambda level: 255 * (level > 150)))
    assert load("data").classes == ("drawn", "mask", "none")


def test_an_unlabelled_test_folder_is_no_class():
    for n, place in enumerate(["train/A", "train/B", "test/unknown"] * 4):
        save(f"data/{place}/{n}.png", film(n))
    assert load("data").classes == ("A", "B")
    save("data/test/other/0.png", film(99))
    with pytest.raises(BenchError, match="No class of the test split"):
        load("data")


def test_dicom_reports_are_passed_over_and_dicom_has_its_own_ids(small):
    report = Path(pydicom.__file__).parent / "data/test_files/reportsi.dcm"
    shutil.copy(report, Path(write_dicoms(lambda name, number: f"{name}{number}"), "Finned/SR1"))
    assert load("scans").notes == ("Passed over 1 DICOM file(s) without a picture, such as Finned/SR1.",)
    assert [bench.dry_run("majority", data=data, protocol="cv2").data.decoding for data in (small, "scans")] == [1, 2]


def test_medmnists_arrays_are_read_with_their_splits():
    images, labels = np.stack([film(n, 28) for n in range(24)]), np.arange(24)[:, None] % 2
    parts = {"train": slice(12), "val": slice(12, 16), "test": slice(16, 24)}
    arrays = {f"{name}_images": images[at] for name, at in parts.items()}
    np.savez_compressed("tiny.npz", **arrays, **{f"{name}_labels": labels[at] for name, at in parts.items()})
    dataset = load("tiny.npz", side=28, keep_split=True)
    assert (dataset.name, dataset.classes, dataset.held_out.sum()) == ("tiny", ("0", "1"), 8)
    assert {one.tobytes() for one in dataset.labelled.images.pixels} == {one.tobytes() for one in images}
    np.savez("several.npz", images=images, labels=np.zeros((24, 14)))
    with pytest.raises(BenchError, match="several labels"):
        load("several.npz")
