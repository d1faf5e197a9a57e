"""From what `--method` says to a declaration, and from that to the method."""

import importlib
import inspect
from dataclasses import replace
from pathlib import Path

from bench.errors import BenchError, unknown
from bench.hashing import digest, digest_bytes
from bench.methods.base import Method
from bench.methods.own_code import execute, imported_beside
from bench.methods.registry import BACKBONES, BUILT_IN, HEADS, MethodInfo, fine_tuned, hybrid, registered


def find_method(name: str) -> MethodInfo:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if ".py:" in name:
        return _from_file(name)
    known = registered()
    if name in known:
        source = Path(inspect.getfile(_method_class(known[name]))).read_bytes()
        return _as_its_class_says(replace(known[name], version=digest_bytes(source)))
    stem, _, head = name.rpartition("_")
    if head in HEADS and (backbone := _timm_tag(stem)):
        return hybrid(name, backbone, head, "timm")
    if backbone := _timm_tag(name):
        return fine_tuned(name, backbone, "timm")
    raise BenchError(f"{unknown('method', name, known)} Or give any timm model, <timm model>_<head>, or file.py:Name.")


def create_method(info: MethodInfo) -> Method:
    method_class = _method_class(info)
    return method_class(info) if info.backbones else method_class()  # type: ignore[call-arg]


def _timm_tag(name: str) -> str | None:
    """With its weights' tag spelt out, since timm's default for a bare name can change."""
    if name in BACKBONES:
        return BACKBONES[name]
    import timm

    if not timm.is_model(name):
        return None
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # an unknown tag
        return None
    return f"{config.architecture}.{config.tag}" if config and config.tag else name


def _from_file(name: str) -> MethodInfo:
    file, _, class_name = name.rpartition(":")
    path = Path(file).expanduser().resolve()
    try:
        code = path.read_bytes()
    except OSError as error:
        raise BenchError(f"Cannot read the method's file {file}: {error.strerror}.") from error
    target = f"{path.name}:{class_name}"
    info = MethodInfo(target, "a file", "your own", target, code=code, folder=str(path.parent))
    _method_class(info)
    imported = [digest_bytes(module.read_bytes()) for module in imported_beside(path.parent)]
    return _as_its_class_says(replace(info, version=digest(digest_bytes(code), imported)))


def _as_its_class_says(info: MethodInfo) -> MethodInfo:
    return replace(info, augs=tuple(_method_class(info).augs))


def _method_class(info: MethodInfo) -> type[Method]:
    module_name, _, class_name = info.target.rpartition(":")
    try:
        if info.code is None:
            module = importlib.import_module(module_name)
        else:
            module = execute(info.code, module_name, str(info.folder))
    except Exception as error:
        raise BenchError(f"Cannot load {module_name}: {type(error).__name__}: {error}") from error
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, Method)) or inspect.isabstract(found):
        raise BenchError(f"{module_name} must define {class_name}, a subclass of bench.Method with a fit method.")
    return found
