# shellcheck shell=bash
# What the scripts need from Debian 12, and how they get it. Source it from the top of the checkout.

# Debian 12's own compiler, CMake, Python and Node.js are too old, so these scripts do not install them.
build_packages=(ninja-build pkg-config ca-certificates libboost1.81-dev libboost-url1.81-dev libssl-dev
  rapidjson-dev libsqlite3-dev libspdlog-dev libcli11-dev libyaml-dev libre2-dev libpq-dev zlib1g-dev libutf8proc-dev
  libseccomp-dev)

run_as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing. Without apt, it assumes that equivalent ones are installed.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Assuming that it has the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  run_as_root apt-get update -qq
  run_as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" \
    >/dev/null
}

# Exits unless the program $1 is installed in version $2 or later.
require_version() {
  local version
  version=$("$1" --version 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)+' | head -n 1) || true
  if [[ -z $version ]] || ! printf '%s\n' "$2" "$version" | sort --version-sort --check=quiet; then
    echo "Stepwell needs $1 $2 or later in PATH, but found ${version:-none}." >&2
    exit 2
  fi
}

# Prints the option with which Clang uses the standard library of the g++ in PATH, and not that of the system's.
print_clang_library_option() {
  echo "--gcc-install-dir=$(dirname "$(g++ -print-libgcc-file-name)")"
}

# Configures the directory $1 with the options that follow it.
configure_project() {
  require_version cmake 4.4
  install_packages "${build_packages[@]}"
  local generator=(-G Ninja)
  [[ -f $1/CMakeCache.txt ]] && generator=()
  cmake -S . -B "$@" "${generator[@]}" --log-level WARNING
}

# Builds the directory $1. Each compiler takes up to 2 GB.
build_project() {
  local memory_job_count=$(($(awk '/^MemTotal/ {print $2}' /proc/meminfo) / 2000000)) core_count
  core_count=$(nproc)
  cmake --build "$@" --parallel $((memory_job_count < 1 ? 1 : memory_job_count < core_count ? memory_job_count : core_count))
}

# Installs what the tests and the linters run, apart from Stepwell, and puts it in PATH. A caller that has done
# so can set STEPWELL_TOOLS_INSTALLED.
install_test_tools() {
  [[ -z ${STEPWELL_TOOLS_INSTALLED:-} ]] || return 0
  install_packages catch2 nlohmann-json3-dev clang-22 git make openssl sqlite3 postgresql bubblewrap chromium
  require_version python3 3.15
  require_version node 26

  local venv=$PWD/build/venv list directory requirements=()
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  for list in tests/requirements.txt tests/{,system/}*/requirements.txt; do requirements+=(--requirement "$list"); done
  "$venv/bin/pip" install --quiet --disable-pip-version-check "${requirements[@]}"
  export STEPWELL_TEST_PYTHON=$venv/bin/python PATH=$venv/bin:$PATH

  # The package is only unpacked, as installing it would start a Prometheus server.
  if ! command -v promtool >/dev/null && command -v apt-get >/dev/null; then
    (
      cd "$(mktemp --directory)" || exit
      apt-get download -qq prometheus || { run_as_root apt-get update -qq && apt-get download -qq prometheus; }
      dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract --strip-components 3 --directory "$venv/bin" ./usr/bin/promtool
      rm -r "$PWD"
    )
  fi

  for list in tests/{,system/}*/package.json; do
    directory=$PWD/${list%/*}
    npm install --prefix "$directory" --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error >/dev/null
    PATH=$directory/node_modules/.bin:$PATH
  done
}

install_lint_tools() {
  install_packages "${build_packages[@]}" clang-format-22 clang-tidy-22 shellcheck
  install_test_tools
}
