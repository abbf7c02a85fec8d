"""Run users' own modules, which add formulations, solvers or baselines to the registries."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from kdrra_opt.core.errors import InputError
from kdrra_opt.core.registry import Registry, T

PLUGINS_VARIABLE = "KDRRA_PLUGINS"
ENTRY_POINT_GROUP = "kdrra_opt.plugins"
_loaded: list[Path] = []


class ExtensibleRegistry(Registry[T]):
    """Loads the installed plugins only for a listing or an unknown name, since finding them takes time."""

    def __iter__(self) -> Iterator[str]:
        _load_installed()
        return super().__iter__()

    def __getitem__(self, name: str) -> T:
        if name not in super().__iter__():
            _load_installed()
        return super().__getitem__(name)


def load_plugins(paths: Iterable[str | Path] = ()) -> None:
    """Run the files in ``KDRRA_PLUGINS`` and then ``paths``, each at most once."""
    listed = filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep))
    for path in (*listed, *paths):
        _load_file(Path(path))


def loaded_plugins() -> list[Path]:
    """The files run so far. Give them to :func:`load_plugins` in a worker process."""
    return list(_loaded)


def _load_installed() -> None:
    _load_entry_points()
    load_plugins()


@cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:
            raise InputError(f"the installed plugin {entry.value} failed: {error!r}") from error


def _load_file(given: Path) -> None:
    path = given.expanduser().resolve()
    if path in _loaded:
        return
    # The same name in every process lets a worker unpickle the plugin's objects.
    spec = spec_from_file_location(f"kdrra_plugin_{sha256(os.fsencode(path)).hexdigest()[:12]}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"plugin {given} {'is not a .py file' if path.exists() else 'does not exist'}")
    sys.modules[spec.name] = module = module_from_spec(spec)
    _loaded.append(path)  # before it runs, in case it calls something that loads plugins
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        _loaded.remove(path)
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"plugin {given} failed{place}: {type(error).__name__}: {error}") from error
