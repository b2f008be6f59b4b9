"""The calls that the simulator answers, one module for each subject. Importing a module registers its routes."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
