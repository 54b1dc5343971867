#!/bin/sh
# replay.sh PROGRAM ARCHIVE: runs a fuzz target once on each input of its corpus.
set -eu

inputs=$(mktemp -d)
trap 'rm -rf "$inputs"' EXIT
tar -xzf "$2" -C "$inputs"
"$1" "$inputs"
