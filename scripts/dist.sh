#!/bin/sh
# Builds an archive for each OS/ARCH given, and their checksums, in dist/. "make dist" calls it.
set -eu
cd "$(dirname "$0")/.."
version=$1
shift
rm -rf dist
mkdir dist
for target; do
  os=${target%/*} arch=${target#*/}
  name=housekeep_${version}_${os}_$arch
  mkdir "dist/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch "${GO:-go}" build -trimpath -ldflags "-s -w -X main.release=$version" -o "dist/$name/" ./cmd/housekeep
  for extra in README.md LICENSE docs examples; do
    if [ -e "$extra" ]; then cp -R "$extra" "dist/$name/"; fi
  done
  # Windows has had tar since 2018, so one format serves all.
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
  echo "dist/$name.tar.gz"
done
cd dist
if command -v sha256sum > /dev/null; then sha256sum ./*.tar.gz; else shasum -a 256 ./*.tar.gz; fi > SHA256SUMS
