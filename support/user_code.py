"""Loads the user's own Python code."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from shelfsight.support.digests import code_digest
from shelfsight.support.errors import InputError


def load_module(file: Path) -> ModuleType:
    """Runs the file once. TFX finds its components again by the module's name."""
    if file.suffix != ".py":
        raise InputError(f"{file} is not a .py file.")
    try:
        name = f"shelfsight_module_{code_digest(file)[:12]}"
        if name not in sys.modules:
            _run_as(name, file)
    except Exception as error:
        raise InputError(describe_failure(error, file)) from error
    return sys.modules[name]


def _run_as(name: str, file: Path) -> None:
    """Not by importlib, which can't read a bucket and leaves bytecode beside the user's file."""
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    except Exception:
        del sys.modules[name]
        raise


def describe_failure(error: Exception, file: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    where = f"{file}, line {lines[-1]}" if lines else str(file)
    return f"{where}: {type(error).__name__}: {error}"


def address_of(function: Callable[..., Any]) -> str:
    """`MODULE:NAME`, by which this process finds it again."""
    if getattr(sys.modules[function.__module__], function.__name__, None) is not function:
        raise InputError(f"{function.__qualname__} must be defined at the top of a module.")
    return f"{function.__module__}:{function.__name__}"


def find(address: str, as_path: Callable[[str], Path]) -> Any:
    """What `MODULE:NAME` or `FILE.py:NAME` names."""
    source, _, name = address.rpartition(":")
    is_file = source.endswith(".py")
    module = load_module(as_path(source)) if is_file else importlib.import_module(source)
    return getattr(module, name)


def file_of(definition: Any) -> Path:
    """The cache follows the file's code, so what has no file would be a stale hit."""
    file = getattr(inspect.getmodule(definition), "__file__", None)
    if not file:
        raise InputError(f"{definition.__qualname__} must be defined in a .py file.")
    return Path(file).absolute()
