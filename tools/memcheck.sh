#!/bin/sh
# Runs an isobit command with the CUDA sidecar under compute-sanitizer, and fails unless that finds nothing.
# Usage: [SANITIZER_TOOL=racecheck] tools/memcheck.sh selftest --backend cuda
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/isobit-cuda" <<END
#!/bin/sh
exec compute-sanitizer --tool ${SANITIZER_TOOL:-memcheck} --log-file "$work/log" "$root/build/sidecar/isobit-cuda" "\$@"
END
chmod +x "$work/isobit-cuda"
ISOBIT_SIDECAR_DIR=$work ISOBIT_SIDECAR_TIMEOUT=120 node "$root/dist/cli/isobit.cjs" "$@" || status=$?
# The sidecar outlives the command by a moment.
for _ in 1 2 3 4 5; do grep -q SUMMARY "$work/log" || sleep 1; done
cat "$work/log"
grep -q 'SUMMARY: 0 ' "$work/log" && exit "${status:-0}"
