"""From what `--method` says to a declaration, and from that to the method."""

import importlib
import inspect
from dataclasses import replace
from typing import Any

from bench.errors import BenchError, unknown
from bench.files import read_regular, user_path
from bench.methods.base import Method
from bench.methods.own.code import OwnCode
from bench.methods.own.version import fix_version
from bench.methods.registry import BACKBONES, BUILT_IN, HEADS, NETWORK_AUGS, MethodInfo, fine_tuned, hybrid, registered


def find_method(name: str) -> MethodInfo:
    """Returns the method to run. A user's own gets the version of its code as that now stands."""
    info = load_method(name)
    if info.code is None:
        return info
    target = _target(info)
    version = fix_version(info.code, getattr(target, "files", ()))
    if _is_method(target):
        version += ".2" if target.cautious else ""  # stored runs without the suffix chose by another rule
        return replace(info, augs=tuple(target.augs), version=version)
    return replace(info, augs=NETWORK_AUGS, space="module", version=version)


def load_method(name: str) -> MethodInfo:
    """Returns enough of the method to restore a saved model, which needs no version."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if ".py:" in name:
        return _from_file(name)
    known = registered()
    if name in known:
        importlib.invalidate_caches()
        return replace(known[name], code=OwnCode(known[name].target.rpartition(":")[0]))
    stem, _, head = name.rpartition("_")
    if head in HEADS and (backbone := _timm_tag(stem)):
        return hybrid(name, backbone, head, "timm")
    if backbone := _timm_tag(name):
        return fine_tuned(name, backbone, "timm")
    raise BenchError(f"{unknown('method', name, known)} Or give any timm model, <timm model>_<head>, or file.py:Name.")


def create_method(info: MethodInfo) -> Method:
    """Returns the method itself. Call this, and use the method, within `own.code.imported(info.code)`."""
    target = _target(info)
    if _is_method(target):
        return target(info) if info.backbones else target()
    from bench.methods.networks.module import BareModule

    return BareModule(info, target)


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
    path = user_path(file).resolve()
    try:
        code = OwnCode.of_file(path, read_regular(path))
    except OSError as error:
        raise BenchError(f"Cannot read the method's file {file}: {error.strerror}.") from error
    importlib.invalidate_caches()  # Python remembers what each folder held
    target = f"{path.name}:{class_name}"
    return MethodInfo(target, "a file", "your own", target, code=code)


def _target(info: MethodInfo) -> Any:
    """Returns the method's class, or else a torch module's class or a function that makes a module."""
    module_name, _, class_name = info.target.rpartition(":")
    try:
        module = info.code.main_module() if info.code else importlib.import_module(module_name)
    except Exception as error:
        raise BenchError(f"Cannot load {module_name}: {type(error).__name__}: {error}") from error
    found = getattr(module, class_name, None)
    if not (_is_method(found) or inspect.isfunction(found) or (isinstance(found, type) and hasattr(found, "forward"))):
        raise BenchError(
            f"{module_name} must define {class_name}: a torch module or a function that takes num_classes, or a "
            "subclass of bench.Method with a fit method."
        )
    return found


def _is_method(target: object) -> bool:
    return isinstance(target, type) and issubclass(target, Method) and not inspect.isabstract(target)
