#!/bin/sh
# Install from a wheel and from a git URL, outside the checkout, and run the demo from each.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
python=$checkout/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m pip wheel --quiet --no-deps "$checkout"
for source in "$scratch"/drcompile-*.whl "git+file://$checkout"; do
  echo "== $source"
  "$python" -m venv --clear venv
  venv/bin/pip install --quiet torch==2.13.0+cpu 2>/dev/null ||
    venv/bin/pip install --quiet torch==2.13.0+cpu --index-url https://download.pytorch.org/whl/cpu
  venv/bin/pip install --quiet "$source"
  venv/bin/drcompile demo
done
