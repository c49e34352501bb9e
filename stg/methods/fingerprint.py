"""A digest of a method: its settings, its models' revisions and its code."""

import ast
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from stg.data.digest import digest, file_digest
from stg.methods.base import Method

_PACKAGE = Path(__file__).parents[1]
_DECIDING = ("stg.methods", "stg.gram", "stg.models")
# Replies are stored raw and read afresh. The rest is in a method's identity, or finds things.
_NOT_DECIDING = ("replies", "reply_rows", "registry", "fingerprint", "roster", "hub", "backend")
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def fingerprint(method: Method) -> str:
    return digest(method.identity(), _code(method))


def _code(method: Method) -> list[Any]:
    parts = [_code(value) for value in vars(method).values() if isinstance(value, Method)]
    return [parts, list(_describe(type(method), set()))]


def _describe(value: Any, seen: set[int]) -> Iterator[Any]:
    """A user's code, with the functions, classes and plain values that it refers to.

    Bytecode is used because the source of a class that is defined in a notebook is not kept.
    """
    if isinstance(value, type | FunctionType | ModuleType):
        if id(value) in seen:
            return
        seen.add(id(value))
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        name, file = getattr(module, "__name__", ""), getattr(module, "__file__", None) or ""
        if name.startswith("stg."):
            yield module_digest(name)
        elif file.startswith(_INSTALLED) or name in sys.builtin_module_names:
            yield value.__name__
        elif isinstance(value, ModuleType):
            yield file and file_digest(Path(file))
        elif isinstance(value, type):
            members = [
                x for key, x in vars(value).items() if key[:2] != "__" or inspect.isfunction(x)
            ]
            yield from _describe([*value.__bases__, *members], seen)
        else:
            codes = list(_code_objects(value.__code__))
            used = [value.__globals__.get(name) for code in codes for name in code.co_names]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            own = [(code.co_code, code.co_names, code.co_consts) for code in codes]
            yield from _describe([own, used, cells, value.__defaults__, value.__kwdefaults__], seen)
    elif isinstance(value, dict | list | tuple):
        for member in value.items() if isinstance(value, dict) else value:
            yield from _describe(member, seen)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, np.ndarray | np.generic):
        yield digest(value)
    elif isinstance(value, str | bytes | int | float | Path):
        yield repr(value)
    elif wrapped := [
        x for key in ("__wrapped__", "fget", "func") if (x := getattr(value, key, None))
    ]:
        yield from _describe(wrapped, seen)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


@cache
def module_digest(root: str) -> str:
    """A module of ours and the deciding ones that it imports, apart from comments and layout."""
    found, waiting = {}, [root]
    while waiting:
        name = waiting.pop()
        if name not in found and name.startswith(_DECIDING) and not name.endswith(_NOT_DECIDING):
            found[name], imports = _parse(name)
            waiting += imports
    return digest(found)


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    path = _PACKAGE.parent / f"{module.replace('.', '/')}.py"
    tree = ast.parse(path.read_text(encoding="utf-8") if path.exists() else "")
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(
            node
        ):
            node.body = node.body[1:]
        if isinstance(node, ast.ImportFrom) and node.module:
            imports.append(node.module)
    return digest(ast.dump(tree)), imports
