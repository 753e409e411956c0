import shutil
import subprocess
from pathlib import Path


def test_an_old_python_is_refused_before_anything_is_made_with_it(tmp_path):
    dev = shutil.copy(Path(__file__).parents[2] / "dev", tmp_path)
    done = subprocess.run([dev, "run"], env={"PATH": "/usr/bin:/bin", "PYTHON": "false"}, capture_output=True)
    assert (done.returncode, b"needs Python 3.11" in done.stderr) == (1, True)
    assert not (tmp_path / ".venv").exists()
