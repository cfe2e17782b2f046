#!/bin/sh
# Install conda-forge packages into .tools/NAME: `from-conda-forge.sh NAME PACKAGE...`.
set -eu
tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
prefix=$tools/$1
shift

echo "Installing $* from conda-forge into $prefix"
mkdir -p "$tools/bin"
micromamba=$(command -v micromamba || true)
if [ -z "$micromamba" ]; then
    case "$(uname -m)" in
        x86_64) platform=linux-64 ;;
        aarch64) platform=linux-aarch64 ;;
        *) echo "Install micromamba for $(uname -m), and try again." >&2; exit 1 ;;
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

rm -rf "$prefix"
"$micromamba" create --quiet --yes --root-prefix "$tools/mamba" --prefix "$prefix" \
    --always-copy --override-channels --channel conda-forge "$@"
rm -rf "$tools/mamba"
