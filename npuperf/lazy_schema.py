"""Has the `tflite` package import each table of its schema when that is first used."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

# Its own start imports nearly 200 modules, of which a model needs 20.
_PACKAGE = "tflite"


class _LazyPackage(ModuleType):
    """As in the real package, `tflite.Model` is the class, and not the module that holds it."""

    def __getattr__(self, name: str) -> object:
        if not name.startswith("_") and find_spec(f"{_PACKAGE}.{name}"):
            import_module(f"{_PACKAGE}.{name}")
        else:
            # Only the package's own start knows where any other name comes from.
            assert self.__spec__ and self.__spec__.loader
            self.__spec__.loader.exec_module(self)
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, getattr(value, name, value) if isinstance(value, ModuleType) else value)


def import_schema_lazily() -> None:
    """For the command's own process. A library leaves its caller's imports alone."""
    if _PACKAGE not in sys.modules and (spec := find_spec(_PACKAGE)):
        package = sys.modules[_PACKAGE] = module_from_spec(spec)
        package.__class__ = _LazyPackage
