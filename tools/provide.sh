#!/usr/bin/env bash
# Gets one pinned tool or source tree into the cache, once, and prints where it is.
# Usage: tools/provide.sh emcc | clang-format | cufft | nvrtc | fftw | gemmi | pegtl | bzip2 | monomers | jsroot | msgpack | python-tools | mcstas
# Only the path goes to standard output. Nothing is written inside the checkout.
set -euo pipefail

cache=${ISOBIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/isobit}
mkdir -p "$cache"
exec 3>&1 1>&2

have() { command -v "$1" >/dev/null 2>&1; }
answer() { echo "$1" >&3 && exit 0; }
fail() { echo "isobit: $*" && exit 1; }

# Parallel makes share the cache and the package managers.
if have flock; then exec 4>"$cache/.lock-$1" && flock 4; fi

# conda_install NAME PACKAGE...: an environment at $cache/NAME. The stamp marks a finished one.
conda_install() {
  local prefix=$cache/$1 tool
  shift
  [ -e "$prefix/.complete" ] && return 0
  for tool in micromamba mamba conda; do
    have $tool || continue
    echo "isobit: installing $* with $tool into $prefix"
    rm -rf "$prefix"
    $tool create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" &&
      touch "$prefix/.complete" && return 0
  done
  return 1
}

# Only where it needs no sudo, as in a container.
apt_install() {
  have apt-get && [ "$(id -u)" = 0 ] || return 1
  echo "isobit: installing $* with apt-get"
  apt-get -qq update && apt-get -qq -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "$@"
}

# debian_source PACKAGE VERSION DIR: the upstream tarball of a Debian source package, from the mirrors
# this machine already uses. Private package lists, so it needs no root and changes no setting.
# A VERSION such as /forky stands for whatever that release of Debian has.
debian_source() {
  have apt-get || return 1
  local state=$3/apt release='$(RELEASE)' wanted=$1=$2
  case $2 in /*) release=${2#/} wanted=$1$2 ;; esac
  mkdir -p "$state/lists/partial" "$state/none"
  apt-get indextargets --no-release-info --format 'deb-src [trusted=yes] $(REPO_URI) '"$release main" \
    'Identifier: Packages' 'Component: main' | grep -iE 'debian/ |ubuntu/ ' | sort -u >"$state/sources.list" || return 1
  # The lists go unsigned because every download is checked against its pinned SHA-256.
  local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Etc::SourceList=$state/sources.list"
    -o "Dir::Etc::SourceParts=$state/none" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update 2>/dev/null || true
  # Only the upstream tarball is needed. A mirror may already lack the packaging of the revision that its list names.
  (cd "$3" && "${apt[@]}" source --download-only --only-source "$wanted") || true
  tar -xf "$3/$1"_*.orig.tar.* -C "$3/tree" --strip-components 1
}

sha256() { if have sha256sum; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1; }

# The SHA-256 of the files that the build reads. Debian repacks tarballs, so the archive's own would not do.
tree_digest() {
  (cd "$1" && shift && find "$@" -type f \( -name '*.h' -o -name '*.hpp' -o -name '*.c' -o -name '*.cpp' -o -name '*.cif' \) -not -path '*/third_party/*' |
    LC_ALL=C sort | xargs cat | sha256)
}

# source_tree NAME DEBIAN_PACKAGE DEBIAN_VERSION UPSTREAM_URL DIGEST FOLDER...
source_tree() {
  local name=$1 package=$2 version=$3 url=$4 digest=$5 work
  shift 5
  [ -d "$cache/$name" ] && return 0
  echo "isobit: getting the source of $name"
  work=$(mktemp -d "$cache/download.XXXXXX")
  trap 'rm -rf "'"$work"'"' EXIT
  mkdir "$work/tree"
  debian_source "$package" "$version" "$work" ||
    curl --fail --silent --show-error --location "$url" | tar -xz -C "$work/tree" --strip-components 1 ||
    fail "could not get $name. Unpack $url as $cache/$name and run make again."
  [ "$(tree_digest "$work/tree" "$@")" = "$digest" ] ||
    fail "the source of $name does not match its pinned digest (it has $(tree_digest "$work/tree" "$@"))"
  mv "$work/tree" "$cache/$name"
  rm -rf "$work"
}

# conda's emcc needs its environment's Python and LLVM on PATH.
conda_emcc() {
  local prefix=$cache/emscripten-3.1.58
  if [ ! -x "$prefix/wrapper/emcc" ]; then
    mkdir -p "$prefix/wrapper"
    printf '#!/bin/sh\nCONDA_PREFIX="%s" PATH="%s/bin:$PATH" exec "%s/bin/emcc" "$@"\n' "$prefix" "$prefix" "$prefix" >"$prefix/wrapper/emcc"
    chmod +x "$prefix/wrapper/emcc"
  fi
  answer "$prefix/wrapper/emcc"
}

# cuda_library TITLE HEADER NAME CONDA_PACKAGE: prints a folder with include/HEADER and the library in lib/ or lib64/.
cuda_library() {
  have nvcc || fail "no nvcc on PATH. Install the CUDA toolkit, or use 'make native' for the sidecar without CUDA."
  local toolkit root
  toolkit=$(nvcc --dryrun -x cu -c /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
  for root in "$toolkit" "$toolkit/targets/x86_64-linux" /usr; do [ -e "$root/include/$2" ] && answer "$root"; done
  nvcc --version | grep -q 'release 13\.' && conda_install "$3" "$4" && answer "$(echo "$cache/$3"/targets/*-linux)"
  fail "this CUDA toolkit has no $1. Install its $1 development package."
}

case $1 in
emcc)
  [ -e "$cache/emscripten-3.1.58/.complete" ] && conda_emcc
  have emcc && answer "$(command -v emcc)"
  conda_install emscripten-3.1.58 emscripten=3.1.58 && conda_emcc
  apt_install emscripten && answer "$(command -v emcc)"
  fail "no Emscripten. Put emcc 3.1.6 or later on PATH (emsdk, or your system's package 'emscripten'), or install micromamba or conda and run make again."
  ;;
clang-format)
  # Major versions format differently.
  have clang-format-14 && answer "$(command -v clang-format-14)"
  conda_install clang-format-14 clang-format=14 && answer "$cache/clang-format-14/bin/clang-format"
  apt_install clang-format-14 && answer "$(command -v clang-format-14)"
  fail "no clang-format 14. Install it as clang-format-14, or install micromamba or conda."
  ;;
cufft) cuda_library cuFFT cufft.h cufft-12.0 libcufft-dev=12.0.0.61 ;;
nvrtc) cuda_library NVRTC nvrtc.h nvrtc-13.0 cuda-nvrtc-dev=13.0.88 ;;
fftw)
  source_tree fftw-3.3.10 fftw3 3.3.10-1 https://www.fftw.org/fftw-3.3.10.tar.gz \
    47ad3da22d6b2d010afa4ecc9631a611e15dc94b5e65323f968d909d188b6600 api dft kernel rdft reodft simd-support
  answer "$cache/fftw-3.3.10"
  ;;
gemmi)
  source_tree gemmi-0.7.5 gemmi /forky https://github.com/project-gemmi/gemmi/archive/refs/tags/v0.7.5.tar.gz \
    36faef0340b3d5fb5f151b864a5e52b8b1bab73014b0bc8018024d2474218c59 include src
  answer "$cache/gemmi-0.7.5"
  ;;
pegtl)
  # gemmi's CIF parser is built on it, and Debian leaves gemmi's own copy out.
  source_tree pegtl-3.2.7 tao-pegtl 3.2.7-1 https://github.com/taocpp/PEGTL/archive/refs/tags/3.2.7.tar.gz \
    2ee5ddc127c58af0ce5bb2ee0755fd62f52c153c403423acb14b42d790125045 include
  answer "$cache/pegtl-3.2.7"
  ;;
bzip2)
  source_tree bzip2-1.0.8 bzip2 1.0.8-5 https://sourceware.org/pub/bzip2/bzip2-1.0.8.tar.gz \
    a972be125c13e212975653206e02e109857fe68c22fe3199b20428e85cebb472 .
  answer "$cache/bzip2-1.0.8"
  ;;
monomers)
  source_tree monomers-5.41 refmac-dictionary 5.41-2 https://www2.mrc-lmb.cam.ac.uk/groups/murshudov/content/refmac/Dictionary/refmac_dictionary_v5.41.tar.gz \
    cbcee4989e1059ab973d187db523eca8eee66750a4715c91f15e38e93ffa6978 .
  answer "$cache/monomers-5.41"
  ;;
jsroot)
  # Not a dependency in package.json: it would bring a browser emulator and compile a drawing library, both unused.
  if [ ! -d "$cache/jsroot-7.11.2" ]; then
    work=$(mktemp -d "$cache/download.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    (cd "$work" && npm pack --silent jsroot@7.11.2) || fail "could not get jsroot from the npm registry"
    [ "$(sha256 <"$work/jsroot-7.11.2.tgz")" = 1f238fe69332b2bd788b6f5e8cc1b2038b5759b0c3534306ad25762494661d70 ] ||
      fail "jsroot does not match its pinned digest"
    tar -xzf "$work/jsroot-7.11.2.tgz" -C "$work" package/modules package/LICENSE && mv "$work/package" "$cache/jsroot-7.11.2"
  fi
  answer "$cache/jsroot-7.11.2"
  ;;
msgpack)
  # Prints a folder that holds msgpack's headers and no others, so that it is safe on emcc's include path.
  if [ ! -d "$cache/msgpack" ]; then
    if [ -e /usr/include/msgpack.hpp ]; then headers=/usr/include
    elif conda_install msgpack-cxx 'msgpack-cxx>=4'; then headers=$cache/msgpack-cxx/include
    elif apt_install libmsgpack-cxx-dev || apt_install libmsgpack-dev; then headers=/usr/include
    else fail "no msgpack-cxx. Install its headers (libmsgpack-cxx-dev on Debian), or install micromamba or conda."; fi
    work=$(mktemp -d "$cache/download.XXXXXX")
    cp -R "$headers/msgpack.hpp" "$headers/msgpack" "$work" && mv "$work" "$cache/msgpack"
  fi
  answer "$cache/msgpack"
  ;;
mcstas)
  # Prints the library of a McStas for the tests. They use only its code generator, which needs none of its dependencies.
  conda_install mcstas-3.7.25 --no-deps mcstas-core=3.7.25 && answer "$cache/mcstas-3.7.25/share/mcstas/resources"
  fail "the tests of compiled instruments need micromamba or conda, to install McStas."
  ;;
python-tools)
  # Prints the folder of Python and the linters, with what the Python package needs and what its tests hand it.
  packages=(python=3.12 numpy msgpack-python tqdm setuptools pip pytest ruff mypy
    pandas astropy-base iminuit emcee arviz-base nbclient ipykernel)
  name=python-tools-$(echo "${packages[*]}" | cksum | cut -d' ' -f1)
  # Compiling every module ahead would take longer than the install.
  MAMBA_COMPILE_PYC=false conda_install "$name" "${packages[@]}" && answer "$cache/$name/bin"
  fail "the Python package's tools need micromamba or conda."
  ;;
*) fail "tools/provide.sh does not know '$1'" ;;
esac
