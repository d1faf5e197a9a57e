"""The source of a method in a user's own file."""

import functools
import sys
import types
from pathlib import Path

from bench.hashing import digest_bytes
from bench.methods.registry import MethodInfo


@functools.cache
def execute(code: bytes, file_name: str, folder: str) -> types.ModuleType:
    if folder not in sys.path:
        sys.path.append(folder)
    module = types.ModuleType(f"bench_method_{digest_bytes(code)}")
    module.__file__ = str(Path(folder) / file_name)
    sys.modules[module.__name__] = module
    exec(compile(code, module.__file__, "exec"), vars(module))
    return module


def imported_beside(folder: Path) -> list[Path]:
    """The modules that were imported from a method's folder: they are its source too."""
    files = []
    for name, module in sorted(sys.modules.items()):
        file, package = vars(module).get("__file__") if module else None, name.partition(".")[0]
        own = (folder / package, folder / f"{package}.py")
        if isinstance(file, str) and package != "bench" and any(map(Path(file).is_relative_to, own)):
            files.append(Path(file))
    return files


def source_files(info: MethodInfo) -> dict[str, bytes]:
    """Of a method in a file of its own, by their paths from its folder."""
    if info.code is None:
        return {}
    folder = Path(str(info.folder))
    beside = {file.relative_to(folder).as_posix(): file.read_bytes() for file in imported_beside(folder)}
    return beside | {info.target.rpartition(":")[0]: info.code}
