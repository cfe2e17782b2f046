"""`make check-install` goes further, and runs the demo from a wheel and from a git URL."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_has_one_top_level_name_and_all_that_we_ship(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    assert [p.name for p in site.iterdir() if p.suffix != ".dist-info"] == ["drcompile"]

    def files(folder):
        found = (p.relative_to(folder) for p in folder.rglob("*") if p.is_file())
        return {path for path in found if "__pycache__" not in path.parts}

    assert files(ROOT / "bot/drcompile") <= files(site / "drcompile")
    for folder in ("benchmarks", "workflows"):
        ask = f"from drcompile.resources import shipped; print(shipped({folder!r}))"
        found = Path(
            subprocess.check_output([sys.executable, "-c", ask], cwd=site, text=True).strip()
        )
        assert found.is_relative_to(site)
        assert files(found) == files(ROOT / folder)
