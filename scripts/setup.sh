#!/usr/bin/env bash
# Installs what is missing for each stage named: build, port, hip, sycl, test, references, peer,
# scaling, package, arm. It is safe to repeat.
# Companions live outside the checkout, in WEFT_DEPS, so that every clone shares them.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
deps=${WEFT_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/weft-dev}

build_packages=(
  ca-certificates g++ cmake ninja-build ccache pkg-config
  libcli11-dev libfmt-dev libspdlog-dev nlohmann-json3-dev libsimdjson-dev
  libpcre2-dev libutf8proc-dev libcurl4-openssl-dev libssl-dev libxxhash-dev libyaml-cpp-dev
  libboost1.81-dev prometheus-cpp-dev ocl-icd-opencl-dev python3 python3-venv
)
test_packages=(
  libgtest-dev libgmock-dev clang-format-22 clang-tidy-22 openssl chromium chromium-driver
  libboost-context1.81-dev pocl-opencl-icd intel-opencl-icd libclang-rt-22-dev qemu-user curl
)
hip_packages=(hipcc libamdhip64-dev rocm-device-libs)
port_packages=(clang-22 libclang-22-dev libclang-cpp22-dev llvm-22-dev)

say() { echo "setup: $*" >&2; }

install_debian() {
  if ! command -v dpkg-query >/dev/null; then
    say "not a Debian system; make sure that you have the equivalents of: $*"
    return
  fi
  local missing=() package sudo=()
  for package in "$@"; do
    dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || { say "as root, run: apt-get install ${missing[*]}"; exit 1; }
    sudo=(sudo)
  fi
  say "installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >/dev/null || {
    say "apt failed; its sources must include bookworm and bookworm-security (for LLVM 22)"
    exit 1
  }
}

# A stamp holds the pins that a folder was made from, so a changed pin makes it again.
is_current() { [ "$(cat "$1/.stamp" 2>/dev/null)" = "$2" ]; }

install_python() {
  local pins
  pins=$(awk '$1 == "python" { print $2 "==" $3 }' "$root/dependencies.txt")
  is_current "$deps/venv" "$pins" && return
  say "installing the Python references and linters in $deps/venv"
  /usr/bin/python3 -m venv "$deps/venv"
  xargs "$deps/venv/bin/pip" install --quiet --no-compile <<<"$pins" >&2
  echo "$pins" >"$deps/venv/.stamp"
}

# As cmake/cuda.cmake looks for it.
has_recent_nvcc() {
  local nvcc
  for nvcc in /usr/local/cuda/bin/nvcc nvcc; do
    [[ $("$nvcc" --version 2>/dev/null) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 13)) &&
      return
  done
  return 1
}

# Apart from the references' environment, in which PyTorch pins another CUDA runtime.
install_cuda() {
  local pins scratch
  pins=$(awk '$1 == "cuda" { print $2 "==" $3 }' "$root/dependencies.txt")
  if has_recent_nvcc || is_current "$deps/cuda" "$pins"; then return; fi
  say "installing nvcc in $deps/cuda"
  mkdir -p "$deps"
  scratch=$(mktemp -d "$deps/download.XXXXXX")
  /usr/bin/python3 -m venv "$scratch/venv"
  xargs "$scratch/venv/bin/pip" install --quiet --no-deps --target "$scratch" <<<"$pins" >&2
  rm -rf "$deps/cuda"
  mv "$scratch"/nvidia/cu13 "$deps/cuda"
  rm -rf "$scratch"
  # Wheels hold no links, and nvcc and CMake look for these two.
  ln -s lib "$deps/cuda/lib64"
  ln -s libcudart.so.13 "$deps/cuda/lib/libcudart.so"
  echo "$pins" >"$deps/cuda/.stamp"
}

# Intel's SYCL compiler and its CPU device, on which migrated programs run. Their tests are skipped
# without it.
install_sycl() {
  local pins
  pins=$(awk '$1 == "conda" { print $2 "=" $3 }' "$root/dependencies.txt")
  if command -v icpx >/dev/null; then return; fi
  if is_current "$deps/sycl" "$pins"; then install_tbb; return; fi
  if [ "$(uname -m)" != x86_64 ]; then
    say "icpx is only for x86-64, so the SYCL tests will be skipped"
    return
  fi
  if ! command -v micromamba >/dev/null; then
    say "the SYCL tests will be skipped; for them, put icpx or micromamba" \
      "(https://mamba.readthedocs.io) on the PATH, and run this again"
    return
  fi
  say "installing icpx in $deps/sycl (3.4 GB)"
  rm -rf "$deps/sycl"
  xargs micromamba create --quiet --yes --prefix "$deps/sycl" --override-channels \
    --channel conda-forge <<<"$pins" >&2
  echo "$pins" >"$deps/sycl/.stamp"
  install_tbb
}

# The CPU device runs on TBB. conda-forge's needs a newer libstdc++ than the one that `weft` has
# loaded by then, so Intel's own build takes its place.
install_tbb() {
  local pin folder=$deps/sycl/tbb
  pin=$(awk '$1 == "sycl" { print $2 "==" $3 }' "$root/dependencies.txt")
  is_current "$folder" "$pin" && return
  rm -rf "$folder"
  /usr/bin/python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --no-deps "$pin" >&2
  ln -sf ../tbb/lib/libtbb.so.12 "$deps/sycl/lib/libtbb.so.12"
  echo "$pin" >"$folder/.stamp"
}

# unpack_source PACKAGE PATH NAME puts that path of a PyPI source package in $deps/NAME.
unpack_source() {
  local package=$1 inside=$2 folder=$deps/$3 version sha256 scratch
  read -r _ _ version sha256 < <(grep "^source  *$package " "$root/dependencies.txt")
  is_current "$folder" "$sha256" && return
  say "downloading the source of $package $version"
  mkdir -p "$deps"
  scratch=$(mktemp -d "$deps/download.XXXXXX")
  /usr/bin/python3 -m venv "$scratch/venv"
  "$scratch/venv/bin/pip" download --quiet --no-deps --no-binary "$package" -d "$scratch" \
    "$package==$version" >&2
  sha256sum --quiet --check <<<"$sha256 $(echo "$scratch"/*.tar.gz)"
  mkdir "$scratch/source"
  tar -xzf "$scratch"/*.tar.gz -C "$scratch/source" --strip-components=1
  rm -rf "$folder"
  mv "$scratch/source$inside" "$folder"
  rm -rf "$scratch"
  echo "$sha256" >"$folder/.stamp"
}

# `make test` asks for them twice at once. The lock ends with the shell.
install_references() {
  mkdir -p "$deps"
  exec 9<"$deps"
  flock 9
  install_python
  unpack_source llama-cpp-python /vendor/llama.cpp llama.cpp
}

build_xgrammar() {
  # Its own choice, -O3 with link-time optimisation, would take most of the first build.
  local build=$deps/xgrammar/build flags="-O1 -fno-lto -w"
  is_current "$build" "$flags" && return
  say "building XGrammar"
  rm -rf "$build"
  mkdir "$build"
  echo "set(XGRAMMAR_BUILD_PYTHON_BINDINGS OFF)" >"$build/config.cmake"
  cmake -S "$deps/xgrammar" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DXGRAMMAR_BUILD_PYTHON_BINDINGS=OFF -DCMAKE_CXX_FLAGS_RELEASE="$flags" >/dev/null
  cmake --build "$build" -j "$(nproc)" >/dev/null
  echo "$flags" >"$build/.stamp"
}

build_llama_cpp() {
  local build=$deps/llama.cpp/build stamp
  local tools=(llama-quantize llama-server llama-bench llama-batched-bench llama-perplexity
    llama-completion llama-results)
  # A native build is right only for the processor that made it.
  stamp="${tools[*]} $(grep -m1 -E '^(flags|Features)' /proc/cpuinfo | sha256sum)"
  is_current "$build" "$stamp" && return
  say "building llama.cpp natively, for the benchmark"
  rm -rf "$build"
  # GCC 12 takes this intrinsic to read only 8 bytes and drops the rest of the tiles' setup, so
  # the peer's AMX kernels end in an illegal instruction. The empty statement keeps the stores.
  sed -i 's/^ *_tile_loadconfig(&tc);/asm volatile("" : : "m"(tc)); &/' \
    "$deps/llama.cpp/ggml/src/ggml-cpu/amx/mmq.cpp"
  # Unless both UI options are off, the build fetches a web page for the server.
  cmake -S "$deps/llama.cpp" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DGGML_CCACHE=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF \
    -DLLAMA_BUILD_SERVER=ON -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF >/dev/null
  cmake --build "$build" -j "$(nproc)" --target "${tools[@]}" >&2
  echo "$stamp" >"$build/.stamp"
}

# Only unpacked, since many development packages cannot be installed for two processors at once.
unpack_arm_libraries() {
  local folder=$deps/arm64 packages link
  packages=$(printf '%s\n' "${build_packages[@]}" libgtest-dev libgmock-dev libstdc++-12-dev \
    libboost-context1.81-dev | grep -e -dev$ | paste -sd,)
  is_current "$folder" "$packages" && return
  say "unpacking Debian's libraries for Arm in $folder"
  rm -rf "$folder"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$packages" \
    --skip=check/qemu bookworm "$folder" "$("$root/scripts/debian_mirror.sh")"
  find "$folder/usr/lib" "$folder/lib" -lname '/*' | while read -r link; do
    ln -sfn "$folder$(readlink "$link")" "$link"
  done
  echo "$packages" >"$folder/.stamp"
}

for stage in "$@"; do
  case $stage in
    build)
      install_debian "${build_packages[@]}"
      unpack_source xgrammar "" xgrammar
      build_xgrammar
      ;;
    port)
      install_debian "${port_packages[@]}"
      install_cuda
      ;;
    hip) command -v hipcc /opt/rocm/bin/hipcc >/dev/null || install_debian "${hip_packages[@]}" ;;
    sycl) install_sycl ;;
    test)
      install_debian "${port_packages[@]}" "${test_packages[@]}" "${hip_packages[@]}"
      install_cuda
      install_sycl
      ;;
    references) (install_references) ;;
    arm)
      install_debian g++-aarch64-linux-gnu qemu-user mmdebstrap
      unpack_arm_libraries
      ;;
    peer)
      install_debian time
      build_llama_cpp
      ;;
    scaling) install_debian time ;;
    package) install_debian dpkg-dev file patchelf debootstrap curl git ;;
    *) say "unknown stage '$stage'; the top of this script lists them"; exit 2 ;;
  esac
done
