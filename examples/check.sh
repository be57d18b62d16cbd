#!/bin/sh
# Checks the examples with their own tools. Needs bin/housekeep, systemd-analyze and promtool.
set -eu
cd "$(dirname "$0")"
program=$PWD/../bin/housekeep
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# systemd-analyze looks for the program, and only warns of a key that it does not know.
sed "s|/usr/local/bin/housekeep|$program|" systemd/housekeep.service > "$scratch/housekeep.service"
cp systemd/housekeep.timer "$scratch"
if ! said=$(systemd-analyze verify "$scratch/housekeep.service" "$scratch/housekeep.timer" 2>&1) || echo "$said" | grep -q housekeep; then
  echo "$said"
  exit 1
fi

promtool test rules prometheus/alerts_test.yaml
"$program" demo "$scratch" > /dev/null
"$program" apply -c "$scratch/housekeep.yaml" --metrics-file "$scratch/housekeep.prom" > /dev/null 2>&1
promtool check metrics < "$scratch/housekeep.prom"
