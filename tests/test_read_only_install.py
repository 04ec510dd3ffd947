import os
import shutil
import subprocess
import sys
from pathlib import Path

import sinospect


def test_kernels_load_with_no_writable_install_or_home(tmp_path):
    package = tmp_path / "sinospect"
    skipped = shutil.ignore_patterns("__pycache__", "*.safetensors", "configs")
    shutil.copytree(Path(sinospect.__file__).parent, package, ignore=skipped)
    for module in package.rglob("__init__.py"):  # permissions would not stop root
        module.with_name("__pycache__").touch()
    (blocked := tmp_path / "file").touch()
    places = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": ""}
    places |= {"TMPDIR": tmp_path, "PYTHONPATH": tmp_path}
    script = "import numba, sinospect; print(sinospect.fbp.__name__)"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | places, cwd=tmp_path, check=True
    )
    (cache,) = tmp_path.glob("sinospect-kernels-*")
    assert any(cache.iterdir())
    assert cache.stat().st_mode & 0o077 == 0
