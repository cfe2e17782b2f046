#!/bin/sh
# Puts GitHub's GraphQL schema into .tools, from GitHub's own npm package. The fake GitHub runs on it.
set -eu
cd "$(dirname "$0")/../.."
[ -s .tools/schema.graphql ] && exit 0

mkdir -p .tools
# With Python, since a fresh system has neither npm nor curl.
.venv/bin/python - > .tools/schema.part <<'END'
import base64, hashlib, io, sys, tarfile, urllib.request

URL = "https://registry.npmjs.org/@octokit/graphql-schema/-/graphql-schema-16.0.0.tgz"
SHA512 = "PBlyNm5nXoz69XMBygjaotDtUQiv+ekLfDB4ixrpc+8KZ3zLyi8rlTmkx0EQhsTyYJZVKMBAu4+wxPssnvRRHQ=="
try:
    package = urllib.request.urlopen(URL, timeout=120).read()
except OSError as error:
    sys.exit(f"Cannot download {URL}: {error}")
if hashlib.sha512(package).digest() != base64.b64decode(SHA512):
    sys.exit(f"{URL} does not have the expected checksum.")
with tarfile.open(fileobj=io.BytesIO(package)) as archive:
    sys.stdout.buffer.write(archive.extractfile("package/schema.graphql").read())
END
mv .tools/schema.part .tools/schema.graphql
