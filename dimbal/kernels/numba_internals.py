"""Every use of what Numba does not document, so that a new release of it can break only this module."""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib import resources
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import locket
import numba
from numba.core import caching, cgutils, codegen, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LONGEST_WAIT = 30  # seconds, for another process that is compiling the same kernel


class _KernelCode(codegen.JITCodeLibrary):
    """Leaves the entry from Python unoptimised: it only unpacks arguments, yet is often the larger part."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if module.name == "wrapper" and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _StepCode(codegen.JITCodeLibrary):
    """Makes no machine code. Each kernel links a copy of its steps, and optimises and compiles that."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


def _compiler_of(code: type) -> type:
    class Compiler(compiler.Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = code(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return Compiler


KERNEL = {"no_cfunc_wrapper": True, "pipeline_class": _compiler_of(_KernelCode)}
STEP = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, "pipeline_class": _compiler_of(_StepCode)}
NO_ALLOCATION = {"_nrt": False}

while_waiting: list[Callable[[], None]] = []  # other compiling to do while another process has a kernel


def compiles_for(cpu_feature: str) -> bool:
    """Whether the code may use a feature. Under `NUMBA_CPU_NAME=generic`, it ignores this CPU's."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return f"+{cpu_feature}" in features.split(",")


def row_address(context: Any, code: Any, matrix_type: Any, matrix: Any, row: Any, row_type: Any) -> Any:
    """For an intrinsic: where a row of a C-ordered matrix starts. It obeys `NUMBA_BOUNDSCHECK`."""
    array = context.make_array(matrix_type)(context, code, matrix)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, code, row, code.extract_value(array.shape, 0))
    return code.gep(code.bitcast(array.data, row_type.as_pointer()), [row])


def cache_on_disk(kernel: Any) -> None:
    """Keep a kernel's machine code in the folder that Numba picks, unless none is writable."""
    if numba.config.DISABLE_JIT:
        return
    with suppress(RuntimeError):
        kernel._cache = _Cache(kernel.py_func)
        kernel._cache._cache_file = _CacheFiles(Path(kernel._cache.cache_path), kernel.py_func)
        lock = Path(kernel._cache.cache_path, f"{_VERSION}-{kernel.__name__}.nbl")
        kernel._compilation_chain_init_hook = lambda: None  # It imports other packages' Numba extensions.
        kernel.compile = partial(_compile_in_turn, kernel.compile, lock)


def cache_marker(name: str) -> Path:
    """A file that is deleted with this version's code. Raises `RuntimeError` if no folder is writable."""
    return Path(_Cache(cache_marker).cache_path, f"{_VERSION}-{name}.nbl")


def _compile_in_turn(compile_or_load: Callable[[Any], Any], lock: Path, signature: Any) -> Any:
    """Of the processes that need a kernel, one compiles it, and the others then load its code."""
    # Numba's lock comes first, as it is already held when one kernel needs another.
    with global_compiler_lock, ExitStack() as stack:
        while while_waiting and _is_held(lock):
            while_waiting.pop()()
        with suppress(OSError, locket.LockError):
            stack.enter_context(locket.lock_file(lock, timeout=_LONGEST_WAIT))
        return compile_or_load(signature)


def _is_held(lock: Path) -> bool:
    try:
        with suppress(OSError), locket.lock_file(lock, timeout=0):
            pass
    except locket.LockError:
        return True
    return False


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it can compile, which takes 0.3 s. Loading needs none of it."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class _CacheFiles:
    """One file for each compiled signature, named by everything that decides its code.

    Numba's own files follow only the kernel's module, not those that it calls, and a damaged one is fatal.
    """

    def __init__(self, folder: Path, function: Any) -> None:
        self._folder, self._function = folder, function

    def load(self, key: tuple[Any, ...]) -> Any:
        """The compiled code, or None if it is missing or damaged."""
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():
                return pickle.loads(payload)
        return None

    def save(self, key: tuple[Any, ...], compiled: Any) -> None:
        """Also deletes the code of other versions. A full disk only means compiling again next time."""
        path, payload = self._path(key), serialize.dumps(compiled)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.nbc")
        with suppress(OSError):
            for file in self._folder.glob("*.nb[cil]"):
                if not file.name.startswith(_VERSION):
                    file.unlink(missing_ok=True)
        with suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                os.replace(draft, path)
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature, cpu, _ = key
        settings = sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        variant = _digest(self._function.__module__, signature, cpu, settings)
        return self._folder / f"{_VERSION}-{self._function.__name__}-{variant}.nbc"


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _kernel_sources() -> list[tuple[str, bytes]]:
    files = resources.files("dimbal.kernels").iterdir()
    return sorted((file.name, file.read_bytes()) for file in files if file.name.endswith(".py"))


# Read at import, so that a process which outlives an upgrade does not save old code as new.
_VERSION = _digest(numba.__version__, _kernel_sources())
