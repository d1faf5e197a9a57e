"""A quicker start for the commands that only use a saved model, most of whose time goes on imports.

It changes the process for good, so the Python functions do without it, as does a model with its own code.
"""

import atexit
import functools
import gc
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_COMPILER = ("torch._dynamo", "torch._dynamo.utils")
_COMPILED_ATTENTION = ("torch.nn.attention.varlen", "torch.nn.attention.flex_attention")
"""They import SymPy and Triton. timm does without them, and uses them only for a model that is told to."""


def with_quick_start(command: Callable[..., None]) -> Callable[..., None]:
    """Returns the command, which now imports the libraries first. It must take `trust_code`."""

    @functools.wraps(command)
    def started_quickly(**options: Any) -> None:
        if not options["trust_code"]:
            gc.disable()  # imports make many objects and little garbage
            _import_timm_without_the_compiler()
            importlib.import_module("bench.api.predictions")
            gc.freeze()  # nor need they be searched for garbage later, or at the exit
            gc.enable()
            atexit.register(_unfreeze_for_triton)
        command(**options)

    return started_quickly


def _unfreeze_for_triton() -> None:
    """Triton, which torch may load for a GPU, prints a long complaint about objects that outlive the interpreter."""
    if "triton" in sys.modules:
        gc.unfreeze()


def _import_timm_without_the_compiler() -> None:
    """Importing timm imports torch's compiler, which takes as long as importing torch. These commands never compile."""
    for name in _COMPILER:
        sys.modules.setdefault(name, _AbsentCompiler(name))
    hidden = [name for name in _COMPILED_ATTENTION if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import raise ImportError
    try:
        importlib.import_module("timm")
    finally:
        for name in hidden:
            del sys.modules[name]
        _withdraw_the_stand_ins()


class _AbsentCompiler(ModuleType):
    """Answers the calls that timm's imports make of the compiler. Any other use of it imports the real one."""

    def disable[F](self, function: F, *_: Any, **__: Any) -> F:
        return function

    assume_constant_result = disallow_in_graph = disable

    def is_compile_supported(self, device_type: str) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        seeks_a_submodule = name == "__path__" and self.__name__ == _COMPILER[0]
        if name.startswith("__") and not seeks_a_submodule:  # `import` and `inspect` probe every module for these
            raise AttributeError(name)
        _withdraw_the_stand_ins()
        return getattr(importlib.import_module(self.__name__), name)


def _withdraw_the_stand_ins() -> None:
    for name in _COMPILER:
        if isinstance(sys.modules.get(name), _AbsentCompiler):
            del sys.modules[name]
