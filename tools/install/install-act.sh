#!/bin/sh
# Puts conda-forge's act and actionlint into .tools/bin, for the tests of the workflows.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/bin/act ] && [ -x .tools/bin/actionlint ] && exit 0

tools/install/from-conda-forge.sh conda act=0.2.87 actionlint=1.7.12
ln -sf ../conda/bin/act ../conda/bin/actionlint .tools/bin/
