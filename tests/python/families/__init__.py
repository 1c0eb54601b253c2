"""The cases of each family of operations, with their oracles: scipy, scikit-image or a formula."""

import importlib
import pkgutil


def all_cases():
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return [case for module in modules for case in module.CASES]
