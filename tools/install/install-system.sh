#!/bin/sh
# Install the Debian or Ubuntu packages that this machine lacks: `install-system.sh demo|test`.
set -eu
scripts=$(dirname "$0")

missing=""
need() { # PACKAGE, then a command that fails without it
  package=$1
  shift
  "$@" >/dev/null 2>&1 || missing="$missing $package"
}

install_missing() {
  [ -n "$missing" ] || return 0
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
  missing=""
}

has_browser() {
  chromium --version || chromium-browser --version || google-chrome --version
}

if [ "${1:-demo}" = test ]; then
  need iproute2 command -v ip
  need git-lfs command -v git-lfs
  grep -qs '^ID.*ubuntu' /etc/os-release || need chromium has_browser
  install_missing
  # Ubuntu's own is a snap, which does not run in a container.
  if ! has_browser >/dev/null 2>&1; then
    echo "Installing Playwright's Chromium, and with apt-get the libraries that it needs"
    "$scripts/../../.venv/bin/playwright" install --with-deps --only-shell chromium
  fi
  exit 0
fi

need git command -v git
need g++ command -v g++
need valgrind command -v valgrind
need ca-certificates test -f /etc/ssl/certs/ca-certificates.crt
"$scripts/find-python.sh" >/dev/null || need python3 command -v python3
install_missing

"$scripts/find-python.sh" >/dev/null || "$scripts/from-conda-forge.sh" python python=3.12
python=$("$scripts/find-python.sh")
name=$("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
need "$name-venv" "$python" -c 'import ensurepip'
# Inductor's kernels include Python.h.
need "$name-dev" test -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h"
install_missing
