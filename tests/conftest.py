import os
from pathlib import Path

from hypothesis import settings

# Compiled code is named after the source, so one folder can serve every test run.
os.environ.setdefault("QCADE_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache" / "qcade"))
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side
os.environ["COLUMNS"] = "100"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
