import shlex
import shutil

import pytest

from bench import BenchError
from bench.data.cards import card_of_source
from bench.data.sources.download import archive
from helpers import file_server, free_port, here, load


def test_the_download_is_verified_cached_and_mended(xrays, start_afresh, monkeypatch, tmp_path):
    start_afresh("user")
    shutil.make_archive("xrays", "zip", xrays.parent, xrays.name)
    with file_server(tmp_path) as address:
        monkeypatch.setenv("BENCH_UCI_URL", f"{address}/xrays.zip")
        path = archive(card_of_source("uci").download, here().cache)
        path.write_bytes(path.read_bytes()[:5000])
        assert archive(card_of_source("uci").download, here().cache).stat().st_size > 5000
    assert load("uci").name == "shoulder-implants"


def test_an_archive_of_other_images_is_kept_and_runs_as_the_message_says(small, start_afresh, monkeypatch, tmp_path):
    start_afresh("a user")
    shutil.make_archive("other", "zip", small)
    with file_server(tmp_path) as address, pytest.raises(BenchError, match="does not hold the X-rays") as refusal:
        monkeypatch.setenv("BENCH_UCI_URL", f"{address}/other.zip")
        load("uci")
    (kept,) = shlex.split(str(refusal.value).partition("--data")[2])
    assert load(kept).digest == load(small).digest


@pytest.mark.parametrize(("name", "cause"), [("page.html", "does not hold a zip"), ("absent.zip", "Cannot download")])
def test_a_bad_download_is_refused_and_not_kept(start_afresh, monkeypatch, tmp_path, name, cause):
    folder = start_afresh("user")
    (tmp_path / "page.html").write_text("Please sign in.")
    with file_server(tmp_path) as address:
        monkeypatch.setenv("BENCH_UCI_URL", f"{address}/{name}")
        with pytest.raises(BenchError, match=f"{cause}.*--data"):
            load("uci")
    assert not [path for path in folder.rglob("uci*") if path.suffix != ".lock"]


def test_an_unreachable_archive_names_the_fix(start_afresh, monkeypatch):
    start_afresh("user")
    monkeypatch.setenv("BENCH_UCI_URL", f"http://127.0.0.1:{free_port()}/xrays.zip")
    with pytest.raises(BenchError, match="BENCH_DATA"):
        load("uci")
