#!/usr/bin/env bash
# Compiles FFTW for WebAssembly into the cache, once for each compiler, and prints the object's path.
# Usage: wasm/fftw/compile.sh EMCC SOURCE_FOLDER
# FFTW's own makefiles start emcc once a file, which takes several times as long.
set -euo pipefail
emcc=$1 source=$2 here=$(cd "$(dirname "$0")" && pwd)
key=$({ "$emcc" --version; cat "$here/config.h" "$0"; } | cksum | cut -d' ' -f1)
object=$source-wasm-$key.o
if command -v flock >/dev/null; then exec 4>"$object.lock" && flock 4; fi
if [ ! -e "$object" ]; then
  echo "isobit: compiling FFTW for WebAssembly" >&2
  work=$(mktemp -d "$source-build.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  export emcc here work
  cd "$source"
  printf '%s\n' dft/simd/generic-simd128 rdft/simd/generic-simd128 dft/scalar/codelets rdft/scalar/{r2cf,r2cb,r2r} \
    {dft,rdft}/scalar dft rdft reodft kernel api simd-support |
    xargs -P "$(getconf _NPROCESSORS_ONLN)" -n 1 bash -c \
      '"$emcc" -r -O2 -w -msimd128 -matomics -mbulk-memory -ffp-contract=off -I"$here" -I. "$0"/*.c -o "$work/${0//\//-}.o"' >&2
  "$emcc" -r "$work"/*.o -o "$work/all.o" >&2
  mv "$work/all.o" "$object"
fi
echo "$object"
