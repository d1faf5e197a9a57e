"""A predictor as files, and back."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors.numpy
import safetensors.torch
import torch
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
from bench.models.detector import Detector, Examples
from bench.models.layers import FineTunedLayers, layers_of
from bench.models.predictor import Predictor
from bench.models.reference_set import ReferenceSet

_TENSORS, _OBJECTS, _KNOWN, _CODE = "state.safetensors", "state.skops", "known.safetensors", "code"
_EXAMPLES, _LAYERS, _DETECTOR = "examples.safetensors", "examples-backbone.safetensors", "detector.safetensors"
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
    """Writes a model's folder: the fitted model's `files`, what the predictor adds, the description and the card."""
    files = {**files, _KNOWN: as_safetensors(predictor.known.as_tensors())}
    for name, arrays in ((_EXAMPLES, predictor.examples), (_DETECTOR, predictor.detector)):
        if arrays:
            files[name] = as_safetensors({field: torch.tensor(array) for field, array in vars(arrays).items()})
    if isinstance(predictor.layers, FineTunedLayers):
        files[_LAYERS] = as_safetensors(predictor.layers.branch.trained_weights())
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    description = predictor.description.model_copy(update={"files": digests})
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_atomically(folder / DESCRIPTION, description.model_dump_json(indent=1) + "\n")
    write_atomically(folder / "README.md", card(description, predictor.known))


def read_model(folder: Path, *, device: str = "cpu", trust_code: bool = False, to_enrol: bool = False) -> Predictor:
    """Verifies and loads a model's folder. One that could run code of its own is refused without `trust_code`.

    What only enrolled classes need is left unread, unless the model has some or is `to_enrol` one.
    """
    description = read_description(folder)
    enrols = to_enrol or bool(description.enrolled)
    _verify(folder, description, unread=set() if enrols else {_EXAMPLES, _LAYERS})
    spec, context = description.spec, Context(description.spec.aug, device=device, fast_paths=fastpaths.chosen())
    has_code = ".py:" in spec.method
    if has_code and not trust_code:
        raise BenchError(f"{folder} holds its own method's code, in {_CODE}/. {_TRUST}")
    info = load_method(str(folder / _CODE / Path(spec.method).name) if has_code else spec.method)
    params: dict[str, object] = dict(description.params)
    if description.backbones:
        params["weights"] = [
            _saved_weights(folder, description, _backbone_file(number), name)
            for number, name in enumerate(description.backbones)
        ]
    with imported(info.code):
        method = create_method(info)
        state = safetensors.torch.load((folder / _TENSORS).read_bytes()) | _objects(folder, description, trust_code)
        model = method.restore(state, params, len(description.classes), context)
    tensors = safetensors.torch.load((folder / _KNOWN).read_bytes())
    known = ReferenceSet.from_tensors(tensors, list(description.calibration.limits))
    predictor = Predictor(description, model, known, info.code)
    return _with_enrolment(predictor, folder, context) if enrols and _EXAMPLES in description.files else predictor


def _with_enrolment(predictor: Predictor, folder: Path, context: Context) -> Predictor:
    """Returns the predictor with its examples, the layers that gave their features, and any detector."""
    description = predictor.description
    examples = Examples(**safetensors.numpy.load_file(folder / _EXAMPLES))
    detector = Detector(**safetensors.numpy.load_file(folder / _DETECTOR)) if description.enrolment else None
    layers = layers_of(predictor.model) if description.keeps_layers else None
    if isinstance(layers, FineTunedLayers):
        layers = layers.with_weights(_saved_weights(folder, description, _LAYERS, description.backbones[0]), context)
    return replace(predictor, examples=examples, layers=layers, detector=detector)


def _saved_weights(folder: Path, description: Description, file: str, architecture: str) -> Weights:
    return Weights(architecture, SAVED + description.files[file], folder.resolve() / file)


def _backbone_file(number: int) -> str:
    return f"backbone-{number}.safetensors"


def _verify(folder: Path, description: Description, unread: set[str]) -> None:
    needed = {_TENSORS, _KNOWN, *map(_backbone_file, range(len(description.backbones))), *description.files}
    for name in sorted(needed - unread):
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
