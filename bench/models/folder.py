"""A predictor as files, and back."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from torch import Tensor

from bench.engine import fastpaths
from bench.engine.backbones.weights import SAVED, Weights
from bench.engine.tensorfile import as_safetensors
from bench.errors import BenchError
from bench.files import sha256_of, write_atomically
from bench.methods.base import Context, Model, State
from bench.methods.lookup import create_method, load_method
from bench.methods.own.code import imported
from bench.methods.own.version import source_files
from bench.methods.pretrained import backbones_of
from bench.methods.registry import MethodInfo
from bench.models.card import card
from bench.models.description import DESCRIPTION, Description, read_description
from bench.models.predictor import Predictor
from bench.models.reference_set import ReferenceSet

_TENSORS, _OBJECTS, _KNOWN, _CODE = "state.safetensors", "state.skops", "known.safetensors", "code"
_TRUSTED = {"sklearn.neural_network._stochastic_optimizers.AdamOptimizer", "sklearn.tree._tree.Tree"}
"""What the built-in heads hold, beyond the types that skops trusts."""
_TRUST = "Loading it can run any code, so add --trust-code only if you trust whoever made it."


def model_files(model: Model, info: MethodInfo) -> dict[str, bytes]:
    """Returns a fitted model's state, its backbones' weights and any code of the user's, as contents by path."""
    state = model.state()
    tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
    files = {_TENSORS: as_safetensors(tensors)}
    if objects := {name: value for name, value in state.items() if name not in tensors}:
        import skops.io

        files[_OBJECTS] = skops.io.dumps(objects)
    for number, (_, weights) in enumerate(backbones_of(model)):
        files[_backbone_file(number)] = as_safetensors(weights)
    if info.code:
        files |= {f"{_CODE}/{name}": source for name, source in source_files(info.code).items()}
    return files


def stored_files(folder: Path, description: Description) -> dict[str, bytes]:
    """Reads the files that a description lists, and returns their contents by path."""
    return {name: (folder / name).read_bytes() for name in description.files}


def write_model(folder: Path, predictor: Predictor, files: Mapping[str, bytes]) -> None:
    """Writes a model's folder: the fitted model's `files`, the reference set, the description and the card."""
    files = {**files, _KNOWN: as_safetensors(predictor.known.as_tensors())}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    description = predictor.description.model_copy(update={"files": digests})
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(folder / DESCRIPTION, description.model_dump_json(indent=1) + "\n")
    write_atomically(folder / "README.md", card(description, predictor.known))


def read_model(folder: Path, *, device: str = "cpu", trust_code: bool = False) -> Predictor:
    """Verifies and loads a model's folder. One that could run code of its own is refused without `trust_code`."""
    description = read_description(folder)
    _verify(folder, description)
    spec, context = description.spec, Context(description.spec.aug, device=device, fast_paths=fastpaths.chosen())
    has_code = ".py:" in spec.method
    if has_code and not trust_code:
        raise BenchError(f"{folder} holds its own method's code, in {_CODE}/. {_TRUST}")
    info = load_method(str(folder / _CODE / Path(spec.method).name) if has_code else spec.method)
    params: dict[str, object] = dict(description.params)
    if description.backbones:
        files = {_backbone_file(number): name for number, name in enumerate(description.backbones)}
        params["weights"] = [
            Weights(name, SAVED + description.files[file], folder.resolve() / file) for file, name in files.items()
        ]
    with imported(info.code):
        method = create_method(info)
        state = safetensors.torch.load((folder / _TENSORS).read_bytes()) | _objects(folder, description, trust_code)
        model = method.restore(state, params, len(description.classes), context)
    tensors = safetensors.torch.load((folder / _KNOWN).read_bytes())
    known = ReferenceSet.from_tensors(tensors, list(description.calibration.limits))
    return Predictor(description, model, known, info.code)


def _backbone_file(number: int) -> str:
    return f"backbone-{number}.safetensors"


def _verify(folder: Path, description: Description) -> None:
    for name in sorted({_TENSORS, _KNOWN, *map(_backbone_file, range(len(description.backbones))), *description.files}):
        if not (folder / name).is_file():
            raise BenchError(f"{folder / name} is missing. Copy the whole model again.")
        if sha256_of(folder / name) != description.files.get(name):
            raise BenchError(f"{folder / name} is damaged, or another model's. Copy the whole model again.")


def _objects(folder: Path, description: Description, trust_code: bool) -> State:
    if _OBJECTS not in description.files:
        return {}
    import skops.io

    types = skops.io.get_untrusted_types(file=folder / _OBJECTS)
    if not trust_code and (untrusted := sorted(set(types) - _TRUSTED)):
        raise BenchError(f"{folder} holds objects of the types {', '.join(untrusted)}. {_TRUST}")
    return skops.io.load(folder / _OBJECTS, trusted=types)
