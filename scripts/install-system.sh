#!/bin/sh
# Install the Debian or Ubuntu packages that this machine lacks: `install-system.sh demo|test`.
set -eu

missing=""
need() { # PACKAGE, then a command that fails without it
  package=$1
  shift
  "$@" >/dev/null 2>&1 || missing="$missing $package"
}

need git command -v git
need g++ command -v g++
need valgrind command -v valgrind
need ca-certificates test -d /etc/ssl/certs

python=$("$(dirname "$0")/find-python.sh" || true)
if [ -z "$python" ]; then
  # Ubuntu 22.04's own python3 is 3.10.
  name=python3
  if grep -qs 'VERSION_ID="22.04"' /etc/os-release; then name=python3.11; fi
  missing="$missing $name $name-venv $name-dev"
else
  name=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
  need "$name-venv" "$python" -c 'import ensurepip'
  # Inductor's kernels include Python.h.
  need "$name-dev" test -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
fi

if [ "${1:-demo}" = test ]; then
  need iproute2 command -v ip
  need curl command -v curl
  need bzip2 command -v bzip2
  need chromium sh -c 'command -v chromium || command -v chromium-browser || command -v google-chrome'
fi

[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
  echo "This needs the equivalents of these Debian packages:$missing. Install them, and try again." >&2
  exit 1
fi
sudo=""
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing system packages with ${sudo:+sudo }apt-get:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
