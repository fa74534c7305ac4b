import pytest

from svmbench.isolation import Worker
from svmbench.solvers.discovery import PluginSource, import_source
from tests.isolation.support import PLUGINS
from tests.plugins.registry_state import own_registry  # noqa: F401


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "solver.log"


@pytest.fixture
def worker_for(log, own_registry):  # noqa: F811
    def make(name, file, params=None, threads=1, memory_mb=200):
        import_source(PluginSource(str(PLUGINS / file), is_file=True))  # known to be sound, so it needs no certified
        return Worker(name, params or {}, [PLUGINS / file], threads, memory_mb, log)

    return make
