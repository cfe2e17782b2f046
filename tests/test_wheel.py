"""`make check-install` goes further, and runs the demo from a wheel and from a git URL."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_one_top_level_name_and_every_shipped_file(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    assert [p.name for p in site.iterdir() if p.suffix != ".dist-info"] == ["drcompile"]

    def files(folder):
        paths = (p.relative_to(folder) for p in folder.rglob("*") if p.is_file())
        return {path for path in paths if "__pycache__" not in path.parts}

    assert files(ROOT / "bot/drcompile") <= files(site / "drcompile")
    for folder in ("benchmarks", "workflows"):
        script = f"from drcompile.resources import shipped; print(shipped({folder!r}))"
        installed = Path(
            subprocess.check_output([sys.executable, "-c", script], cwd=site, text=True).strip()
        )
        assert installed.is_relative_to(site)
        assert files(installed) == files(ROOT / folder)
    assert files(site / "drcompile/_shipped/benchmarks/extra")
