"""Names that are imported on first use: the package's own, and those of earlier releases."""

import gc
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for a package. `homes` gives each name as "module" or "module:name"."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return _resolve(homes[name])

    return find


def keep_former_names(table: str) -> None:
    """Let the names in `MOVED`, of the module called `table`, be imported from where they were."""
    sys.meta_path.insert(0, _Finder(import_module(table).MOVED))


class _Finder:
    """Answers for a name that has moved, and for each module that has lost such a name."""

    def __init__(self, moved: Mapping[str, str]) -> None:
        self._moved = moved
        inner = (name.rsplit(".", up)[0] for name in moved for up in range(1, name.count(".")))
        self._parents = set(inner)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._moved and name not in self._parents:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:  # gone, though its __pycache__ may be left
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        spec.loader = _Loader(name, spec.origin, self.extend)
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self._moved:
            sys.modules[module.__name__] = _resolve(self._moved[module.__name__])  # type: ignore[assignment]
        else:
            self.extend(module)

    def extend(self, module: ModuleType) -> None:
        """Make `module` look in the table for a name that it lacks."""
        own = vars(module).get("__getattr__", on_first_use(module.__name__, {}))

        def find(name: str) -> object:
            former, others = f"{module.__name__}.{name}", f"{module.__name__}.*"
            if name == "__path__":  # so that `import module.former` gets as far as the finder
                return []
            if former in self._moved:
                return _resolve(self._moved[former])
            if former in self._parents:
                return import_module(former)
            if others in self._moved and not name.startswith("__"):
                return getattr(_resolve(self._moved[others]), name)
            return own(name)

        vars(module)["__getattr__"] = find


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, finish: Callable[[ModuleType], None]) -> None:
        super().__init__(name, path)
        self._finish = finish

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._finish(module)


@contextmanager
def uncollected() -> Iterator[None]:
    """Importing and compiling make many objects that last. Sweeping them is a tenth of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@uncollected()
def _resolve(home: str) -> object:
    module, _, name = home.partition(":")
    return getattr(import_module(module), name) if name else import_module(module)
