"""How our loops are compiled, and kept on disk.

Numba's own cache notices changes only in a function's own file, and processes that share it can mix up its numbered
files. Here each piece of machine code is one file, named by a hash of everything that went into it.
"""

import inspect
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, config, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from svmbench.files import atomic, digest, file_hash

_FUSED = {"contract", "nsz"}
_REORDERED = _FUSED | {"reassoc", "arcp"}
_WORDS = {"real": ["f4", "f8"], "rows": ["f8[:, ::1]", "csr"], "csr": ["Tuple((i4[::1], i4[::1], f8[::1]))"]}
_PACKAGE = __name__.partition(".")[0]
_loops: list["_Loop"] = []
_seconds_compiling = 0.0


def compiled(*signatures: str, reorder: bool = False, exact: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a loop when it is first called, release the GIL in it, and keep it on disk.

    In `signatures`, `real` stands for float32 and float64, `csr` for the three arrays of a CSR matrix, and `rows`
    for those and a dense matrix. Without any it is a helper, inlined in other compiled loops. `reorder` lets sums be
    reordered, which the vectoriser needs, and `exact` rounds every operation as it is written.
    """
    liberties = False if exact else _REORDERED if reorder else _FUSED
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": liberties}
    expanded = set(signatures)
    for word, meanings in _WORDS.items():
        expanded = {signature.replace(word, meaning) for signature in expanded for meaning in meanings}

    def decorate(function: Callable[..., Any]) -> Any:
        _source_hash(function.__module__)  # now, as the file may be replaced while this process lives
        if not signatures:
            return numba.njit(no_cpython_wrapper=True, forceinline=True, **options)(function)
        _loops.append(_Loop(function, sorted(expanded), options))
        return _loops[-1]

    return decorate


def compile_all() -> None:
    """Load or compile every loop imported so far, for a process that is about to time fits."""
    for loop in _loops:
        for signature in loop.declared:
            loop.compile(signature)


def clock() -> float:
    """Seconds, as `time.perf_counter`, except that it stands still while loops are loaded or compiled."""
    return time.perf_counter() - _seconds_compiling


class _Loop(CPUDispatcher):
    """Compiles only its declared signatures, each when it is first needed."""

    def __init__(self, function: Callable[..., Any], signatures: list[str], options: dict[str, Any]) -> None:
        super().__init__(function, locals={}, targetoptions={"nopython": True, **options})
        self._signatures, self._cache = signatures, _Cache(function)

    @cached_property
    def declared(self) -> list[Any]:
        parts = map(sigutils.normalize_signature, self._signatures)
        return [returned(*arguments) for arguments, returned in parts]

    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        global _seconds_compiling
        began = clock()
        given = sigutils.normalize_signature(signature)[0]
        chosen = self.typingctx.resolve_overload(self.py_func, self.declared, given, {})
        if chosen is None:
            raise TypeError(f"{self.py_func.__name__} takes {' or '.join(self._signatures)}, not {given}.")
        entry = super().compile(chosen)
        if tuple(given) != chosen.args:  # so that the next such call goes straight to the machine code
            self._insert([kind._code for kind in given], entry, False)
        _seconds_compiling += clock() - began
        return entry


class _Cache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = pickle.loads(self._file(signature, context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
            return None
        return self._numba.rebuild(context, stored)

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._numba.check_cachable(result):
            # A full or read-only disk costs only the time to compile again.
            with suppress(OSError), atomic(self._file(signature, result.target_context)) as scratch:
                scratch.write_bytes(serialize.dumps(self._numba.reduce(result)))

    @cached_property
    def _numba(self) -> Any:
        return caching.CompileResultCacheImpl(self._function)

    def _file(self, signature: Any, context: Any) -> Path:
        tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
        target = context.codegen().magic_tuple(), str(config.OPT), config.BOUNDSCHECK
        sources = sorted({_source_hash(__name__), *_ingredients(self._function, set())})
        folder = Path(config.CACHE_DIR, _PACKAGE) if config.CACHE_DIR else Path(self._numba.locator.get_cache_path())
        return folder / f"{self._function.__name__}-{digest(str(signature), tools, target, sources)}.nbc"


@cache
def _announce() -> None:
    logging.getLogger(_PACKAGE).warning("svmbench is compiling code for this processor, which it keeps for next time.")


@cache
def _source_hash(module: str) -> str:
    return file_hash(Path(inspect.getfile(sys.modules[module])))


def _ingredients(function: Any, seen: set[Any]) -> Iterator[str]:
    """The source files and the constants that a function draws on, directly or through others."""
    if function in seen:
        return
    seen.add(function)
    yield _source_hash(function.__module__)
    for name in _global_names(function.__code__):
        value = function.__globals__.get(name)
        inner = getattr(value, "py_func", None) or getattr(value, "_defn", None)  # of a loop, or of an intrinsic
        if inspect.isfunction(inner):
            yield from _ingredients(inner, seen)
        elif isinstance(value, int | float | str | tuple | np.number):
            yield f"{function.__module__}.{name} = {value!r}"
        elif (home := value if isinstance(value, ModuleType) else inspect.getmodule(value)) and _is_ours(home):
            # A module, or a function whose compiled form is an overload somewhere in its module.
            for member in vars(home).values():
                member = getattr(member, "py_func", None) or getattr(member, "_defn", member)
                if inspect.isfunction(member) and member.__module__ == home.__name__:
                    yield from _ingredients(member, seen)


def _is_ours(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] == _PACKAGE and module.__name__ != __name__


def _global_names(code: CodeType) -> set[str]:
    inner = (_global_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
