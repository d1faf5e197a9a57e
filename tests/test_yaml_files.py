from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench import BenchError
from bench.yaml_files import read_yaml

LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 99)}]}}\n" for n in range(6))
FAULTY = {
    "line 3 gives lr a second time": "params:\n  lr: 1\n  lr: 2",
    "gives a a second time": "- {a: 1, 'a': 2}",
    "limit of 1 MB": "# a remark\n" * 100_000,
    "nested more than 20": "[" * 100_000,
    "more than 200,000 values": LAUGHS,
    "200,000 values": MERGES,
    "alias of itself": "&a {b: *a}",
    "not valid YAML": "seed: " + "9" * 5000,
    "valid YAML": "seed: !!bool perhaps",
}


def read(text):
    Path("file.yaml").write_text(text)
    return read_yaml(Path("file.yaml"), "suite")


@pytest.mark.parametrize("cause", FAULTY)
def test_a_faulty_or_runaway_file_is_refused_by_name(cause):
    with pytest.raises(BenchError, match=rf"file\.yaml.*{cause}"):
        read(FAULTY[cause])


def test_dates_are_text_and_a_merged_key_may_be_overridden():
    assert read("[2024-13-45, 2024-01-05]") == ["2024-13-45", "2024-01-05"]
    assert read("- &usual {a: 1, b: 1}\n- {<<: *usual, a: 2}")[1] == {"a": 2, "b": 1}


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12))
def test_a_sound_file_reads_as_it_was_written(value):
    assert read(yaml.safe_dump(value)) == value
