#!/bin/sh
# Puts conda-forge's act and actionlint into .tools/bin, for the tests of the workflows.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
[ -x "$tools/bin/act" ] && [ -x "$tools/bin/actionlint" ] && exit 0

echo "Installing act and actionlint from conda-forge into $tools"
mkdir -p "$tools/bin"
micromamba=$(command -v micromamba || true)
if [ -z "$micromamba" ]; then
    case "$(uname -m)" in
        x86_64) platform=linux-64 ;;
        aarch64) platform=linux-aarch64 ;;
        *) echo "conda-forge has no act for $(uname -m)." >&2; exit 1 ;;
    esac
    # With Python, since a fresh system has neither curl nor bzip2.
    python=$tools/../.venv/bin/python
    [ -x "$python" ] || python=python3
    "$python" - "https://conda.anaconda.org/conda-forge/$platform/micromamba-2.9.0-0.tar.bz2" \
        > "$tools/micromamba" <<'END'
import io, sys, tarfile, urllib.request

try:
    package = urllib.request.urlopen(sys.argv[1], timeout=120).read()
except OSError as error:
    sys.exit(f"Cannot download {sys.argv[1]}: {error}")
with tarfile.open(fileobj=io.BytesIO(package)) as archive:
    sys.stdout.buffer.write(archive.extractfile("bin/micromamba").read())
END
    micromamba=$tools/micromamba
    chmod +x "$micromamba"
fi

rm -rf "$tools/conda"
"$micromamba" create --quiet --yes --root-prefix "$tools/mamba" --prefix "$tools/conda" \
    --always-copy --override-channels --channel conda-forge act=0.2.87 actionlint=1.7.12
rm -rf "$tools/mamba"
ln -sf ../conda/bin/act ../conda/bin/actionlint "$tools/bin/"
