# shellcheck shell=bash
# Installing and building, for the other scripts to source. All output goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/build/tools

# shellcheck disable=SC2034  # The other scripts use it.
product_packages=(
    g++ cmake ninja-build pkg-config zlib1g-dev liblzma-dev libdw-dev libelf-dev
    libboost1.81-dev libcli11-dev libfmt-dev libprotozero-dev llvm-19-dev libzstd-dev
    libcurl4-openssl-dev
)

# shellcheck disable=SC2034
windows_packages=(g++-mingw-w64-x86-64-posix libz-mingw-w64-dev)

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

# build PRESET TARGET [CMAKE_OPTION]...
build() {
    local preset=$1 target=$2 folder=$root/build/$1
    shift 2
    mkdir -p "$folder"
    (
        flock 9
        if (($# > 0)) || [[ ! -f $folder/build.ninja ]]; then
            cmake -S "$root" --preset "$preset" "$@" >"$folder/configure.log" 2>&1 ||
                { cat "$folder/configure.log" >&2 && exit 1; }
        fi
        if [[ $(ninja -C "$folder" -n "$target" 2>&1) != *"no work to do"* ]]; then
            say "building build/$preset"
            ninja -C "$folder" -j "$(nproc)" "$target" >&2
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

# Unpacks Debian's packages for arm64, with all that they need, into build/tools/arm64: libraries to
# build against, and a kernel and programs for the guest. Nothing is installed.
get_arm64_root() {
    install_packages g++-aarch64-linux-gnu qemu-system-arm qemu-user
    local folder=$tools/arm64 state=$tools/arm64-apt package
    local wanted=(
        zlib1g-dev liblzma-dev libdw-dev libzstd-dev libcurl4-openssl-dev libstdc++6
        linux-image-arm64 busybox-static dash coreutils grep util-linux linux-perf ruby ruby-dev
    )
    [[ $(cat "$folder/.packages" 2>/dev/null) != "${wanted[*]}" ]] || return 0
    say "unpacking packages for arm64 into build/tools"
    rm -rf "$folder" "$state"
    mkdir -p "$folder" "$state"/{lists,archives}/partial
    local apt=(
        apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state"
        -o Dir::State::status=/dev/null -o Dir::Cache="$state" -o Debug::NoLocking=1
        -o APT::Sandbox::User=root -o APT::Update::Post-Invoke::=true
    )
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --download-only --no-install-recommends "${wanted[@]}" >&2
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
    # An absolute link would lead to the host's files.
    find "$folder" -type l -lname '/*' -exec sh -c 'ln -sfr "$0$(readlink "$1")" "$1"' "$folder" {} \;
    rm -rf "$state"
    echo "${wanted[*]}" >"$folder/.packages"
}

# Installs each NAME=VERSION from conda-forge into build/tools/NAME-VERSION, if micromamba is there.
get_from_conda() {
    local package folder
    for package in "$@"; do
        folder=$tools/${package/=/-}
        if [[ -x $folder/bin/${package%=*} ]] || ! command -v micromamba >/dev/null; then continue; fi
        say "installing $package from conda-forge into build/tools"
        micromamba create -y -q -p "$folder" -c conda-forge "$package" >&2
    done
}
