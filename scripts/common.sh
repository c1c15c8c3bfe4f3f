# shellcheck shell=bash
# Installing and building, for the other scripts to source. All output goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools

product_packages=(
    g++ cmake ninja-build pkg-config zlib1g-dev liblzma-dev
    libboost1.81-dev libcli11-dev libfmt-dev libprotozero-dev llvm-19-dev libzstd-dev
    libdeflate-dev libcurl4-openssl-dev libbpf-dev libncurses-dev clang-19
)

brew_packages=(cmake ninja boost cli11 fmt protozero zstd llvm@19)

# shellcheck disable=SC2034  # The other scripts use these.
windows_packages=(g++-mingw-w64-x86-64-posix libz-mingw-w64-dev)

# shellcheck disable=SC2034
packaging_packages=(dpkg-dev file)

# shellcheck disable=SC2034
browser_packages=(chromium fonts-dejavu-core)

say() { echo "$(basename "$0"): $*" >&2; }

# Installs those of the named Debian packages that are missing. Only this uses sudo.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so nothing is installed. The equivalents of these are needed: $*"
        return
    fi
    local present package missing=() as_root=()
    present=$(dpkg-query -W -f '${db:Status-Abbrev}${Package}\n' "$@" 2>/dev/null) || true
    for package in "$@"; do
        [[ $'\n'$present$'\n' == *$'\n'?"i $package"$'\n'* ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID == 0)); then
        say "installing with apt-get: ${missing[*]}"
    elif command -v sudo >/dev/null; then
        say "using sudo to install with apt-get: ${missing[*]}"
        as_root=(sudo)
    else
        say "packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
        return 1
    fi
    "${as_root[@]}" apt-get update -qq >&2 </dev/null
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# Installs what building Sonde needs: from Homebrew on macOS, and otherwise from Debian.
install_product_packages() {
    if [[ $(uname) != Darwin ]]; then
        install_packages "${product_packages[@]}"
        return
    fi
    if ! command -v brew >/dev/null; then
        say "there is no Homebrew, so nothing is installed. These are needed: ${brew_packages[*]}"
        return
    fi
    local present package missing=()
    present=$(brew list --formula -1)
    for package in "${brew_packages[@]}"; do
        grep -qxF "$package" <<<"$present" || missing+=("$package")
    done
    if ((${#missing[@]} > 0)); then
        say "installing with brew: ${missing[*]}"
        brew install "${missing[@]}" >&2 </dev/null
    fi
    # Last, for its llvm-config and not its compiler.
    PATH=$PATH:$(brew --prefix llvm@19)/bin
}

# build PRESET TARGET [CMAKE_OPTION]...
build() {
    local preset=$1 target=$2 folder=$root/build/$1
    shift 2
    mkdir -p "$folder"
    (
        # macOS has none.
        if command -v flock >/dev/null; then flock 9; fi
        if (($# > 0)) || [[ ! -f $folder/build.ninja ]]; then
            cmake -S "$root" --preset "$preset" "$@" >"$folder/configure.log" 2>&1 ||
                { cat "$folder/configure.log" >&2 && exit 1; }
        fi
        if [[ $(ninja -C "$folder" -n "$target" 2>&1) != *"no work to do"* ]]; then
            say "building build/$preset"
            ninja -C "$folder" -j "$(nproc 2>/dev/null || sysctl -n hw.ncpu)" "$target" >&2
        fi
    ) 9>"$folder/.lock" </dev/null
}

# Puts samply and Node.js 24, which Debian 12 lacks, on PATH if micromamba can provide them.
use_peers() {
    if [[ ! -x $tools/peers/bin/samply ]] && command -v micromamba >/dev/null; then
        say "installing samply and Node.js 24 from conda-forge into build/tools"
        micromamba create -y -q -p "$tools/peers" -c conda-forge samply=0.13.1 nodejs=24 >&2
    fi
    mkdir -p "$tools/bin"
    local program
    for program in samply node npm; do
        [[ ! -x $tools/peers/bin/$program ]] || ln -sf "$tools/peers/bin/$program" "$tools/bin/"
    done
    export PATH=$tools/bin:$PATH
}

# Installs the clients and the checkers in package.json, and puts them on PATH.
use_node_modules() {
    use_peers
    command -v npm >/dev/null || install_packages nodejs npm
    if ! cmp -s "$root/package.json" "$root/node_modules/.installed"; then
        say "installing what package.json lists with npm into node_modules"
        npm install --silent --no-package-lock --ignore-scripts --prefix "$root" >&2
        cp "$root/package.json" "$root/node_modules/.installed"
    fi
    export PATH=$root/node_modules/.bin:$PATH
}

# Unpacks Debian's kernel into build/tools/guest, for QEMU to boot. It is not installed.
get_guest_kernel() {
    install_packages qemu-system-x86 busybox-static
    [[ ! -e $tools/guest/vmlinuz ]] && command -v apt-get >/dev/null || return 0
    local package
    package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/ *Depends: //p')
    say "unpacking $package into build/tools"
    mkdir -p "$tools/guest"
    (
        cd "$tools/guest" || exit
        apt-get download -qq "$package" >&2
        dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >part
        mv part vmlinuz && rm ./*.deb
    )
}

# unpack_arm64 FOLDER RELEASE PACKAGE...: unpacks Debian's packages for arm64, with all that they
# need, into build/tools/FOLDER. Nothing is installed.
unpack_arm64() {
    local folder=$tools/$1 state=$tools/$1-apt release=$2 package mirror
    shift 2
    [[ $(cat "$folder/.packages" 2>/dev/null) != "$*" ]] || return 0
    say "unpacking $release's packages for arm64 into build/tools"
    rm -rf "$folder" "$state"
    mkdir -p "$folder" "$state"/{lists,archives}/partial
    # shellcheck disable=SC2016  # apt fills it in.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -1)
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$state/sources.list"
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state"
        -o Dir::State::status=/dev/null -o Dir::Cache="$state" -o Debug::NoLocking=1
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
        -o APT::Sandbox::User=root
    )
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --download-only --no-install-recommends "$@" >&2
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
    # An absolute link would lead to the host's files.
    find "$folder" -type l -lname '/*' -exec sh -c 'ln -sfr "$0$(readlink "$1")" "$1"' "$folder" {} \;
    rm -rf "$state"
    echo "$*" >"$folder/.packages"
}

# Libraries to build against, and kernels and programs for the guests.
get_arm64_tools() {
    install_packages g++-aarch64-linux-gnu qemu-system-arm qemu-user
    unpack_arm64 arm64 bookworm zlib1g-dev liblzma-dev libzstd-dev libcurl4-openssl-dev libbpf-dev \
        libstdc++6 libc6-dbg linux-image-arm64 busybox-static dash coreutils grep util-linux \
        libdeflate-dev libncurses-dev linux-perf ruby ruby-dev python3-minimal
    unpack_arm64 arm64-16k trixie linux-image-arm64-16k
}

# Installs each NAME=VERSION from conda-forge into build/tools/NAME-VERSION, if micromamba is there.
get_from_conda() {
    local package folder
    for package in "$@"; do
        folder=$tools/${package/=/-}
        if [[ -x $folder/bin/${package%%[-=]*} ]] || ! command -v micromamba >/dev/null; then continue; fi
        say "installing $package from conda-forge into build/tools"
        micromamba create -y -q -p "$folder" -c conda-forge "$package" >&2
    done
}

# Installs zig, and zlib for both of macOS's CPUs, into build/tools.
get_macos_tools() {
    get_from_conda zig=0.15.2
    local pair folder
    for pair in aarch64=osx-arm64 x86_64=osx-64; do
        folder=$tools/zlib-macos-${pair%=*}
        [[ -f $folder/lib/libz.a ]] ||
            micromamba create -y -q --platform "${pair#*=}" -p "$folder" -c conda-forge zlib >&2
    done
}
