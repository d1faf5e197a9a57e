"""Rules of docs/architecture.md that no one feature's tests hold."""

import ast
import re

import optuna
import pytest
import torch
from safetensors.torch import load_file

import bench
from bench.data import protocols
from bench.engine import fastpaths
from bench.engine.runtime import Runtime
from helpers import BRIEF_RUN, ROOT, TINY, TINY_NETWORK

SOURCE = sorted(ROOT.glob("bench/**/*.py"))


def test_only_its_card_and_its_study_name_the_xrays():
    naming = [path for path in SOURCE if re.search("shoulder|Cofield|Depuy|X-ray", path.read_text(), re.IGNORECASE)]
    assert {path.parent for path in naming} == {ROOT / "bench/studies/shoulder"}


def undocumented(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            if not ast.get_docstring(node):
                yield node.name
            if isinstance(node, ast.ClassDef):
                yield from undocumented(node.body)


def test_every_public_class_and_function_has_a_docstring():
    assert [(path.name, name) for path in SOURCE for name in undocumented(ast.parse(path.read_text()).body)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_to_its_file_and_heading():
    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_a_new_protocol_needs_only_its_class(small, monkeypatch):
    class Backwards(protocols.Protocol):
        name = "backwards"

        def folds(self, dataset, seed):
            return [(test, train) for train, test in protocols.Holdout().folds(dataset, seed)]

    monkeypatch.setitem(protocols._FIXED, "backwards", Backwards())
    for method, values in (("majority", {}), ("test_resnet_lr", TINY)):
        result = bench.run(method, data=small, set=values, **BRIEF_RUN | {"protocol": "backwards"})
        assert result.folds[0].train_images == 4
    assert protocols.MCNEMAR in bench.compare("majority", "test_resnet_lr").tests
    assert [table.title for table in bench.leaderboard().tables] == ["backwards"]


def test_a_library_call_leaves_torch_and_optuna_as_it_found_them(small, monkeypatch):
    def state():
        return torch.get_num_threads(), torch.get_rng_state().tolist(), optuna.logging.get_verbosity()

    before = state()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    saved = bench.fit("test_resnet", data=small, set=TINY_NETWORK, **BRIEF_RUN | {"trials": 1})
    bench.predict(saved.folder, small / "Finned")
    assert saved.description.provenance.threads == 2 and state() == before


def test_one_switch_turns_the_fast_paths_off_and_no_gpu_has_them(small, start_afresh, monkeypatch):
    def span_is_used(name):
        saved = bench.fit("resnet18_lr", start_afresh(name) / "model", data=small, set=TINY, **BRIEF_RUN)
        return "basis" in load_file(saved.folder / "state.safetensors"), saved.description.metrics

    fast, fast_metrics = span_is_used("fast")
    monkeypatch.setenv("BENCH_PLAIN", "all")
    plain, plain_metrics = span_is_used("plain")
    assert (fast, plain, fastpaths.chosen()) == (True, False, frozenset())
    assert plain_metrics["log_loss"] == pytest.approx(fast_metrics["log_loss"], abs=0.01)
    assert not Runtime.of("mps", "fp32").fast_paths
    monkeypatch.setenv("BENCH_PLAIN", "spam")
    with pytest.raises(bench.BenchError, match="Did you mean span"):
        bench.run("majority", data=small, **BRIEF_RUN)
