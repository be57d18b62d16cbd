#!/bin/sh
# Installs in both ways, from a fresh clone of HEAD, and runs each program's demo outside any checkout.
set -eu
cd "$(dirname "$0")/.."
go=${GO:-go}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet . "$scratch/clone"
cd "$scratch/clone"
CGO_ENABLED=0 GOBIN=$scratch/installed "$go" install -trimpath ./cmd/housekeep
make dist VERSION=v0.0.0-test TARGETS="$("$go" env GOOS)/$("$go" env GOARCH)"
tar -C "$scratch" -xzf dist/*.tar.gz
cd "$scratch"
rm -rf clone

./housekeep_*/housekeep --version | grep -F 'housekeep v0.0.0-test '
for program in "$scratch/installed/housekeep" "$scratch"/housekeep_*/housekeep; do
  cd "$(mktemp -d "$scratch/demo.XXXXXX")"
  "$program" demo > out
  grep -E 'move_orphans +done +12' out
  "$program" verify > /dev/null
done
