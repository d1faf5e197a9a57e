import pytest

import bench
from helpers import BRIEF_RUN, small_phantom, write_phantoms


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, shared_cache):
    """A model that knows three of the four phantoms, from their first 16 images."""
    folder = tmp_path_factory.mktemp("fitted")
    for path in write_phantoms(folder / "images", 16).glob("Stubby/*"):
        path.unlink()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCH_HOME", str(folder / "home"))
        patch.setenv("BENCH_CACHE", str(shared_cache))
        options = {"data": folder / "images", "aug": "ria", "set": {"image_size": 96, "views": 4, "pooling": "avg"}}
        return bench.fit("resnet18_lr", folder / "model", **options, **BRIEF_RUN).folder


@pytest.fixture
def unseen(tmp_path):
    """Eight more of each phantom."""
    for name in ("Finned", "Perforated", "Stubby", "Tapered"):
        (tmp_path / "unseen" / name).mkdir(parents=True)
        for number in range(100, 108):
            small_phantom(name, number).save(f"unseen/{name}/{number}.png")
    return tmp_path / "unseen"
