import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from bench import BenchError
from bench.data.decoding.pictures import square
from bench.data.sources.phantoms import DESIGNS
from helpers import load, small_phantom, write_phantoms, write_table

CLEAN = "path,label,patient\n" + "".join(f"data/{c}/{n}.png,{c},{c}-{n // 2}\n" for c in DESIGNS for n in range(4))
NOTED = CLEAN.replace("\n", ",ok\n")
SAVED = {
    "names without extensions": CLEAN.replace(".png", ""),
    "names without folders": re.sub(r"data/\w+/", "", CLEAN),
    "a path column of any name": CLEAN.replace("path", "Aufnahme"),
    "paths of another computer": CLEAN.replace("data/", "C:/Users/me/data/"),
    "a note of several lines": NOTED.replace("Finned-1,ok", 'Finned-1,"one, two,\nthree, four, five"'),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "header case": CLEAN.replace("path,label,patient", "File Path, LABEL ,Patient_ID"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title row": "Implants, 2026; all sites\n,,\n" + CLEAN,
    "windows": CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces and quotes": "".join(", ".join(f'"{c} "' for c in line.split(",")) + "\n" for line in CLEAN.splitlines()),
    "other columns": "".join(f"7,{line},note,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN + CLEAN.splitlines()[0],
}


def loaded(text, encoding="utf-8"):
    write_phantoms("data", 4)
    Path("manifest.csv").write_bytes(text.encode(encoding))
    return load("manifest.csv")


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_spreadsheets_save_it_is_the_clean_one(form):
    clean, other = loaded(CLEAN), loaded(SAVED[form])
    assert (len(clean.labelled), len(set(clean.labelled.groups))) == (16, 8)
    assert (other.digest, other.labelled.groups.tolist()) == (clean.digest, clean.labelled.groups.tolist())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("label", "maker"), r"Give --label .* maker \(4 values"),
        (CLEAN.replace("data/", "nowhere/").replace("path", "where"), "No column names the images"),
        (CLEAN.replace("data/Finned/1.png,Finned", "1.png,Other"), "line 3 has 1.png, which could be"),
        (NOTED.replace("Finned-1,ok", 'Finned-1,"loose', 1), "line 4 has a stray quote"),
        (NOTED.replace("Finned-1,ok", 'Finned-1,"loose', 1).replace("Stubby-1,ok", 'Stubby-1,5"'), "line 4 has a"),
        *[(CLEAN + f"data/Finned/0.png,{mark},p1\n", "has no label") for mark in ("NA", "nan", "#N/A", "-")],
        (CLEAN.replace("patient", "label"), "two columns are called 'label'"),
        (CLEAN + "a.png,Smith, Nephew,p1\n", "line 18 has more cells"),
        (CLEAN + "C:\\scans\\a.png,Finned,p1\n", "another computer"),
        (CLEAN + "absent.png,Finned,p1\n", "absent.png: No such file"),
        (CLEAN + "data/Finned/0.png,,p1\n", "has no label"),
        (CLEAN.replace("patient", "patient,x,y,w,h"), "left, top, right and bottom"),
        ("path,label,left,top,right,bottom\ndata/Finned/0.png,a,0,0,999,50\n", "reaches outside"),
        ("path,label,left,top,right,bottom\ndata/Finned/0.png,a,0.1,0.1,0.9,0.9\n", "empty crop box"),
        ("path;label;left;top;right;bottom\ndata/Finned/0.png;a;0;0;1.200;50\n", "thousands or a fraction"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(text, cause):
    with pytest.raises(BenchError, match=cause):
        loaded(text)


def test_another_encoding_names_the_fix():
    with pytest.raises(BenchError, match="CSV UTF-8"):
        loaded(CLEAN + "a.png,Prothèse,p1\n", "cp1252")


def test_crops_of_one_file_are_two_images_of_one_group():
    boxes = ("0,10,50,60", "50,10,100,60.0")
    lines = [f"data/{c}/{n}.png,{c},{box}" for c in DESIGNS for n in range(2) for box in boxes]
    dataset = loaded("\n".join(["path,label,left,top,right,bottom", *lines]))
    assert (len(dataset.labelled), len(set(dataset.labelled.groups))) == (16, 8)
    expected = square(small_phantom("Finned", 0).crop((0, 10, 50, 60)), 32)
    assert any(np.array_equal(pixels, expected) for pixels in dataset.labelled.images.pixels)


def test_an_excel_workbook_is_the_clean_table():
    clean, book = loaded(CLEAN), openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for line in ("Implants", "", *CLEAN.replace("label", "Maker").splitlines()):
        sheet.append(line.split(","))
    book.save("table.xlsx")
    assert load("table.xlsx", label="maker").labelled.groups.tolist() == clean.labelled.groups.tolist()
    Path("broken.xlsx").write_text(CLEAN)
    with pytest.raises(BenchError, match="not an Excel workbook"):
        load("broken.xlsx")


def test_a_number_is_one_class_however_it_is_written():
    assert load(write_table([{"label": label} for label in ("0", "1", "0.0", "1.0") * 2])).classes == ("0", "1")
    assert load(write_table([{"label": label} for label in "+-" * 2])).classes == ("+", "-")
