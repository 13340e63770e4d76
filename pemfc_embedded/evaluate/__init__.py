"""Scoring models and reporting on them. Calling this package calls `scores.evaluate`."""

import sys
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    """Python binds `pe.evaluate` to this package at its first import, which would hide the function."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        from pemfc_embedded.evaluate.scores import evaluate

        return evaluate(*arguments, **options)


sys.modules[__name__].__class__ = _CallablePackage
