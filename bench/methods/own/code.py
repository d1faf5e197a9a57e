"""A user's method as it stood when its run was planned.

Its modules are read once, and are imported from that copy alone, so the code that runs is the code in the run's
id. They are in `sys.modules` only while the method is in use: two methods may each have a `helper.py`.
"""

import ast
import contextlib
import functools
import importlib
import itertools
import sys
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import BenchError
from bench.hashing import digest_bytes
from bench.methods.own.imports import holds_libraries, imported_names, is_library, is_namespace, is_python_file

_one_at_a_time = threading.RLock()


class UndeclaredImportError(BenchError, ImportError):
    """An import that the run's id does not cover. As an ImportError, it lets a library go on without the module."""


@dataclass(frozen=True)
class SourceFile:
    """One of the method's modules, as it was read."""

    path: str | None
    """None for a folder without an `__init__.py`."""
    text: bytes
    package_folders: list[str] | None


class OwnCode:
    """The modules of one method. While `imported`, it is also Python's finder and loader for them."""

    def __init__(self, main: str, file: Path | None = None) -> None:
        """`main` is the module with the method's class. It is installed, unless its `file` is given."""
        self.main, self.file = main, file
        self.sources: dict[str, SourceFile] = {}
        self.declared: dict[str, str] | None = None
        """The digests of the method's declared files, by path. Once it is set, no other module is read."""
        self._top_names = {main.partition(".")[0]}
        """Of the modules that may be the method's own: those beside its file, and those that it mentions."""
        self._mentioned: set[str] = set()
        self._added_to_path = [str(file.parent)] if file else []
        self._path_before: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        self._put_aside: dict[str, ModuleType] = {}
        """While it is `imported`, the other modules of its names."""
        self._identity = uuid.uuid4().hex

    @classmethod
    def of_file(cls, file: Path, text: bytes) -> "OwnCode":
        """Returns the code of the method in this file, whose content is `text`."""
        code = cls(f"bench_method_{digest_bytes(text)}", file)  # saved models know their classes by this name
        code._top_names |= {path.name.removesuffix(".py") for path in file.parent.iterdir()}
        code._add(code.main, SourceFile(str(file), text, None))
        return code

    def main_module(self) -> ModuleType:
        """Returns the module with the method's class, which is run the first time."""
        with self.imported():
            return importlib.import_module(self.main)

    def read_later_imports(self) -> None:
        """Reads, without running them, the modules that are imported only inside functions."""
        with self.imported():
            looked_for: set[str] = set()
            while names := self._mentioned - looked_for:
                looked_for |= names
                for name in sorted(names):
                    for module in itertools.accumulate(name.split("."), "{}.{}".format):
                        if module not in self.sources and (spec := self._locate(module)):
                            self._read(module, spec)

    @contextlib.contextmanager
    def imported(self) -> Iterator[None]:
        """Within it, imports find this method's modules. Others of the same names are put aside, and come back."""
        with _one_at_a_time:
            if self in sys.meta_path:
                yield
                return
            self._path_before, self._put_aside = list(sys.path), self._take_namesakes()
            sys.path.extend(self._added_to_path)
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._modules.update({name: sys.modules.pop(name) for name in self.sources if name in sys.modules})
                sys.modules.update(self._put_aside)
                self._restore_path()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Tells Python's import system whether a module is this method's."""
        if name not in self.sources:
            if name.partition(".")[0] not in self._top_names or not (found := self._locate(name)):
                return None
            if self.declared is not None and not is_namespace(found) and _real(found) not in self.declared:
                return ModuleSpec(name, self, origin=found.origin)  # type: ignore[arg-type]
            self._read(name, found)
        source = self.sources[name]
        spec = ModuleSpec(name, self, origin=source.path)  # type: ignore[arg-type]
        spec.has_location, spec.submodule_search_locations = source.path is not None, source.package_folders
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves the making of the empty module to Python."""

    def exec_module(self, module: ModuleType) -> None:
        """Runs a module from the copy that was read, and refuses one that the run's id does not cover."""
        if (source := self.sources.get(module.__name__)) is None:
            raise UndeclaredImportError(
                f"The method imports {module.__name__} in a way that cannot be seen before it runs, so the run's id "
                "would not cover it. Import it by name, or list its file in the method's `files`."
            )
        exec(compile(source.text, source.path or module.__name__, "exec", dont_inherit=True), vars(module))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_modules", "_put_aside")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _modules=_modules_of_worker(state["_identity"]))

    def _read(self, name: str, spec: ModuleSpec) -> None:
        text = b"" if is_namespace(spec) else Path(str(spec.origin)).read_bytes()
        folders = None if spec.submodule_search_locations is None else list(spec.submodule_search_locations)
        self._add(name, SourceFile(spec.origin, text, folders))

    def _add(self, name: str, source: SourceFile) -> None:
        self.sources[name] = source
        package = name if source.package_folders else name.rpartition(".")[0]
        with contextlib.suppress(SyntaxError):  # it is raised again if the module is ever imported
            self._mentioned.update(imported_names(ast.parse(source.text), package))
        self._top_names |= {name.partition(".")[0] for name in self._mentioned}
        if self in sys.meta_path:
            self._put_aside |= self._take_namesakes()

    def _locate(self, name: str) -> ModuleSpec | None:
        """Returns the module's place, if it is the user's own. Of two with one name, an installed library's wins."""
        parent, _, last = name.rpartition(".")
        if parent:
            folders = self.sources[parent].package_folders if parent in self.sources else None
            spec = PathFinder.find_spec(last, folders) if folders else None
        else:
            others = (finder.find_spec(name, None) for finder in sys.meta_path if not isinstance(finder, OwnCode))
            spec = next(filter(None, others), None) if name else None
            if name != self.main.partition(".")[0]:
                if spec and is_library(name, spec) and not self._lies_beside(spec):
                    return None
                nearer = PathFinder.find_spec(name, self._nearer_folders()) if name else None
                if nearer and not (spec and is_namespace(nearer)):
                    spec = nearer
        return spec if spec and (is_python_file(spec) or is_namespace(spec)) else None

    def _nearer_folders(self) -> list[str]:
        """Returns the folders that the method put at the front of `sys.path`, and then its own, as for a script."""
        in_front = itertools.takewhile(lambda folder: folder not in self._path_before, sys.path)
        return [*in_front, *([str(self.file.parent)] if self.file else [])]

    def _lies_beside(self, spec: ModuleSpec) -> bool:
        """Tells whether this is a single file in the method's folder, which is its own wherever that folder lies."""
        return self.file is not None and is_python_file(spec) and Path(_real(spec)).parent == self.file.parent

    def _take_namesakes(self) -> dict[str, ModuleType]:
        """Removes from `sys.modules` what the caller, or another method, imported under this method's names."""
        loaded = {name: getattr(sys.modules[name], "__spec__", None) for name in self._top_names & sys.modules.keys()}
        package = self.main.partition(".")[0]
        own = {name for name, spec in loaded.items() if name == package or not is_library(name, spec)}
        taken = {}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            spec = getattr(sys.modules[name], "__spec__", None)
            if spec and spec.loader is not self and (is_python_file(spec) or is_namespace(spec)):
                taken[name] = sys.modules.pop(name)
        return taken

    def _restore_path(self) -> None:
        """Takes the method's folders off `sys.path`, and remembers them. What libraries added stays."""
        added = [folder for folder in sys.path if folder not in self._path_before]
        own = [folder for folder in added if folder in self._added_to_path or not holds_libraries(Path(folder))]
        self._added_to_path = list(dict.fromkeys([*self._added_to_path, *own]))
        sys.path[:] = self._path_before + [folder for folder in added if folder not in own]


def imported(code: OwnCode | None) -> contextlib.AbstractContextManager[None]:
    """Returns the context in which a method is used. A built-in one, which has no `code`, needs none."""
    return code.imported() if code else contextlib.nullcontext()


def _real(spec: ModuleSpec) -> str:
    return str(Path(str(spec.origin)).resolve())


@functools.lru_cache(maxsize=1)
def _modules_of_worker(identity: str) -> dict[str, ModuleType]:
    """Returns the modules that this worker has run, so that it runs them once for all of a run's folds."""
    return {}
