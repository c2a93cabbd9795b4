# shellcheck shell=bash disable=SC2154
# `./dev test-platforms`: builds and tests Tenon on systems other than this one. dev sources it.

systems=$root/build/platforms

# make_debian13 NAME: a system that has only the packages without which Debian does not run.
make_debian13() {
  ((EUID == 0)) || fail "a bare Debian is entered with chroot, so run this as root"
  [[ ! -e $systems/$1/complete ]] || return 0
  if [[ ! -e $systems/bare/complete ]]; then
    need debootstrap debian-archive-keyring
    rm -rf "$systems/bare" && mkdir -p "$systems"
    debootstrap --variant=minbase trixie "$systems/bare" >/dev/null
    # It trusts whom this system trusts.
    cp -a --parents /usr/local/share/ca-certificates "$systems/bare"
    touch "$systems/bare/complete"
  fi
  cp -a "$systems/bare" "$systems/$1"
}

# inside NAME COMMAND: runs it in /tenon of that system. The mounts end with it.
inside() {
  local system=$systems/$1
  mkdir -p "$system/tenon"
  cp /etc/hosts /etc/resolv.conf "$system/etc"
  # shellcheck disable=SC2016
  unshare --mount sh -ec 'for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
    exec chroot "$0" env --chdir=/tenon HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 "$@"' \
    "$system" "${@:2}"
}

# update_debian13 NAME: it gets the checkout as it is now, history included, and keeps its builds.
update_debian13() {
  make_debian13 "$1"
  need rsync
  # A changed file gets the present time, as its own may be older than the last build there.
  rsync --archive --no-times --checksum --chown=root:root --delete --exclude=/build \
    --exclude=__pycache__ "$root/" "$systems/$1/tenon"
}

# Sets `minilm` to a folder with a real checkpoint and its vocabulary.
need_minilm() {
  need_model_tools
  minilm=$systems/minilm
  "$venv/bin/hf" download sentence-transformers/all-MiniLM-L6-v2 model.safetensors vocab.txt \
    --local-dir "$minilm" >/dev/null
}

# expect PATTERN COMMAND: the command succeeds, and prints a line that matches.
expect() {
  local output
  output=$("${@:2}")
  echo "$output"
  grep -qE -- "$1" <<<"$output" || fail "nothing that it printed matches: $1"
}

# The README's commands, as a new user runs them.
platform_debian13() {
  update_debian13 debian13
  need_minilm
  cp -a "$minilm" "$systems/debian13"
  expect "distance from grey is 0.1025" inside debian13 ./dev run
  expect "^ 1.0000  0.6660  0.1046 " inside debian13 ./dev run embed /minilm \
    "The weather is lovely today." "It's so sunny outside!" "He drove to the stadium."
  inside debian13 ./dev test
}

# The archive from this system, in a Debian 13 to which nothing was added.
platform_archive() {
  rm -rf "$systems/archive" "$root"/build/release/tenon-*.tar.gz
  make_debian13 archive
  need_minilm
  make_archive
  mkdir "$systems/archive/tenon"
  tar --extract --strip-components=1 --directory "$systems/archive/tenon" \
    --file "$root"/build/release/tenon-*.tar.gz
  cp "$minilm/model.safetensors" "$systems/archive/tenon"
  expect "^  cpu .*: loaded" inside archive bin/tenon info
  # Without a driver they are unavailable, which is not the same as failing to load.
  expect "^  cuda.*: (loaded|unavailable)" inside archive bin/tenon info >/dev/null
  expect "^  rocm.*: (loaded|unavailable)" inside archive bin/tenon info >/dev/null
  inside archive bin/tenon convert model.safetensors model.npz --dtype float16
  "$venv/bin/python" "$root/tests/platforms/compare.py" "$systems"/archive/tenon/model.{safetensors,npz}
}

# The wheel, and then the repository's URL, each in a new environment outside the checkout.
platform_wheel() {
  local source folder
  make_wheel
  for source in "$root"/build/dist/*.whl "git+file://$root"; do
    folder=$(mktemp --directory)
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --constraint "$root/tests/requirements.txt" "$source" \
      numpy onnx mypy
    env --chdir="$folder" PATH="$folder/bin:$PATH" python "$root/tests/platforms/installed.py"
    rm -rf "$folder"
  done
}

# Debian 13's cross compiler and libraries, which stay out of this system's packages.
platform_aarch64() {
  update_debian13 aarch64
  inside aarch64 bash tests/platforms/aarch64.sh
}

# Only Debian 13 has rocBLAS's headers. Their packages are unpacked, as its kernels take gigabytes.
platform_rocm() {
  update_debian13 rocm
  inside rocm bash tests/platforms/rocm.sh
}

# with_conda PRESET: the tests, but for those that only use the system's compiler.
with_conda() {
  need "${build_packages[@]}" "${test_packages[@]}"
  need_newest clangxx
  configure_everything "$1"
  build "$1" all
  cd "$root" || exit
  export PATH=$root/build/conda/bin:$PATH
  ctest --test-dir "build/$1" --parallel "$(nproc)" --output-on-failure --progress \
    --no-tests=error --timeout 900
  # NumPy would bring the system's C++ library, which is too old for this build.
  LD_PRELOAD=$root/build/conda/lib/libstdc++.so.6 \
    "$venv/bin/pytest" "${in_parallel[@]}" --maxfail=20 --build-dir="build/$1" \
    tests/{files,kit,lapack,mpi,namespace,nn,python}
}
platform_newest() { with_conda newest; }
platform_clang() { with_conda clang; }

# Every platform is tried, and the failed ones are named at the end.
test_platforms() {
  local name start status failed=() names=("$@")
  (($#)) || names=(debian13 archive wheel aarch64 rocm newest clang)
  for name in "${names[@]}"; do
    declare -F "platform_$name" >/dev/null || fail "there is no platform \"$name\"; see ./dev help" 2
  done
  for name in "${names[@]}"; do
    start=$SECONDS
    echo "=== $name"
    # Inside a condition, `set -e` would not stop a platform at its first failure.
    set +e
    (set -e && "platform_$name")
    status=$?
    set -e
    ((status == 0)) || failed+=("$name")
    echo "=== $name: $((SECONDS - start)) s"
  done
  ((${#failed[@]} == 0)) || fail "these platforms failed: ${failed[*]}"
}
