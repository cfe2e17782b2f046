#!/bin/sh
# Print the first Python of 3.11 or later. torch does not run on Ubuntu 22.04's 3.11.0rc1.
own=$(cd "$(dirname "$0")/../.." && pwd)/.tools/python/bin/python
for name in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11 "$own"; do
  if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11, 0, "final"))' 2>/dev/null; then
    echo "$name"
    exit 0
  fi
done
exit 1
