from pathlib import Path

import pytest

import bench
from bench import BenchError
from bench.methods.registry import BUILT_IN, HEADS
from bench.runner.request import read_suite
from bench.studies.shoulder.claims import all_claims
from helpers import cli, code_blocks


def test_a_suite_carries_on_past_a_failure_and_skips_what_is_finished(small, capsys):
    Path("suite.yaml").write_text(
        "- {method: [majority, nonsense], protocol: cv2}\n- {method: majority, protocol: cv3}"
    )
    assert "1 run(s) failed:\n  nonsense" in cli("suite", "suite.yaml", "--data", small, "--no-track", status=2).stderr
    assert [result.spec.protocol for result in bench.status()] == ["cv2", "cv3"]
    assert len(bench.suite("suite.yaml", data=small, track=False).failures) == 1
    assert capsys.readouterr().err.count("Already finished") == 2


def test_papers_lists_every_published_row_and_hybrids_every_head():
    listed = {(r.method, r.aug or BUILT_IN[r.method].augs[0], r.protocol) for r in read_suite("papers", {})}
    assert {row for row in listed if row[2] != "5x2cv"} == {(c.method, c.aug, c.protocol) for c in all_claims()}
    assert sorted(BUILT_IN[request.method].head for request in read_suite("hybrids", {})) == sorted(HEADS)


def test_the_documented_suite_is_valid():
    Path("suite.yaml").write_text(code_blocks("docs/commands.md", "yaml")[0])
    assert len(read_suite("suite.yaml", {})) == 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("method: majority", "list of runs"),
        ("- {method: majority, tirals: 3}", "run 1: tirals"),
        ("- {aug: ria}", "method"),
        ("- {method: majority, seed: []}", "seed is an empty list"),
        ("- {method: majority, split-seed: 1, split_seed: 2}", "given twice"),
        (f"- {{method: majority, seed: &many {list(range(3000))}, split_seed: *many}}", "limit of 10,000 runs"),
    ],
    ids=lambda text: text[:40],
)
def test_a_faulty_suite_is_refused_before_any_run(text, cause):
    Path("suite.yaml").write_text(text)
    with pytest.raises(BenchError, match=cause):
        bench.suite("suite.yaml")


def test_the_leaderboard_suite_lists_only_rows_that_can_be_run():
    requests = read_suite("leaderboard", {})
    assert {request.method for request in requests} == BUILT_IN.keys()
    assert all(request.aug in (None, *BUILT_IN[request.method].augs) and request.budget for request in requests)
    assert len({request.split_seed for request in requests}) == 100
