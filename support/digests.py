"""Digests that put files and our own code into TFX's cache keys."""

import ast
import hashlib
from functools import cache
from pathlib import Path

PACKAGE_ROOT = Path(__file__).parent.parent


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def source_digest(*parts: str) -> str:
    """Digest of our modules and templates at these files or folders, such as "transforms".

    TFX keys its cache on a function's import path, so without this, changed code is a cache hit.
    """
    digest = hashlib.sha256()
    for part in parts:
        top = PACKAGE_ROOT / part
        files = [*top.rglob("*.py"), *top.rglob("*.html")] if top.is_dir() else [top]
        for file in sorted(files):
            digest.update(f"{file.relative_to(PACKAGE_ROOT)}:{code_digest(file)}".encode())
    return digest.hexdigest()


def code_digest(file: Path) -> str:
    """Digest of a module without its comments, docstrings and layout, or of a whole template.

    Checkpoints are found by their code's digest, and a reworded comment must not orphan them.
    """
    return _syntax_digest(file.read_bytes()) if file.suffix == ".py" else file_digest(file)


@cache
def _syntax_digest(source: bytes) -> str:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
