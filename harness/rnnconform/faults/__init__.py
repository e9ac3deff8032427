"""The catalogue of faults: named changes to a setup, for diagnosis, for the self-check and for the ledger."""

import importlib
import pkgutil

from rnnconform.faults.catalogue import FAULTS, Fault, Variant

__all__ = ["FAULTS", "Fault", "Variant"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
