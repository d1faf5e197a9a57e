"""A small result of each family, by its run's id. A result may change only together with its id.

To pin the results of new ids: python tests/methods/test_pinned.py
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bench

PINNED = Path(__file__).with_name("pinned.json")
FROZEN = {"image_size": 64, "precision": "fp32"}
NETWORK = FROZEN | {"epochs": 2, "views": 2, "batch_size": 8}
FAMILIES = {
    "majority": ("majority", {}),
    "later half": ("resnet18", {"set": NETWORK}),
    "the paper's recipe": ("resnet18", {"set": NETWORK | {"lr": 0.0001}, "aug": "random", "budget": "paper"}),
    "dre_net": ("dre_net", {"set": NETWORK | {"lr": 0.0001, "head_epochs": 2}}),
    "dre_net_e2e": ("dre_net_e2e", {"set": NETWORK | {"lr": 0.0001}}),
    "dre_net_pca_knn": ("dre_net_pca_knn", {"set": NETWORK | {"lr": 0.0001, "layers": "last"}}),  # votes flip easily
    "auto": ("auto", {"set": NETWORK | {"depth": 1, "balance": 0.5}}),
    "tuned hybrid": ("resnet18_lr", {"set": FROZEN | {"pooling": "flat", "class_weight": None}, "trials": 2}),
    "hybrid on views": ("resnet18_knn", {"set": FROZEN | {"n_neighbors": 5, "vote": "distance"}, "aug": "shift"}),
}
ROUNDING = 0.003
"""The mean change of a probability that another processor or library may cause."""


def result_of(family, folder):
    """On blocks of noise, drawn by NumPy's frozen generator and stored uncompressed."""
    random = np.random.RandomState(0)
    for number in range(40):
        label = min(number % 4, 2)
        blocks = random.randint(0, 160 + 40 * label, (8, 8), np.uint8)
        Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)).save(Path(folder, f"{label}.{number}.bmp"))
    method, options = FAMILIES[family]
    usual = {"protocol": "cv2", "budget": "quick", "trials": 0, "folds": [0], "device": "cpu", "track": False}
    result = bench.run(method, data=folder, **usual | options)
    return {"id": result.id, "probabilities": np.round(result.folds[0].probabilities, 4).ravel().tolist()}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_result_changes_only_with_its_id(family, tmp_path):
    ours, pinned = result_of(family, tmp_path), json.loads(PINNED.read_text())[family]
    assert ours["id"] == pinned["id"], "This run has a new id. Pin its result, as the top of this file says."
    change = np.abs(np.subtract(ours["probabilities"], pinned["probabilities"])).mean()
    assert change < ROUNDING, "The result has changed. Raise ENGINE_VERSION or the method's version."


if __name__ == "__main__":
    pins = json.loads(PINNED.read_text())
    for name in FAMILIES:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["BENCH_HOME"] = f"{scratch}/.bench"
            if (new := result_of(name, scratch))["id"] != pins.get(name, {}).get("id"):
                pins[name] = new
    lines = [f" {json.dumps(name)}: {json.dumps(pins[name])}" for name in FAMILIES]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
