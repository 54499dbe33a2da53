"""Where the executable keeps its compiled loops. `start.py` names this class to numba."""

from pathlib import Path

from numba.core.caching import UserWideCacheLocator

from engine.folders import cache_folder


class Locator(UserWideCacheLocator):
    """Frozen code has relative file names, so numba's own would compile anew in each working directory."""

    def get_cache_path(self) -> str:
        return str(cache_folder() / "numba" / Path(self._py_file).parent.name)
