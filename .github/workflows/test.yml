name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # The tests use perf_event, ptrace and namespaces.
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install -y git ca-certificates curl bzip2
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global safe.directory "$PWD" && .ci/run

  linux-arm64:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test native

  macos:
    strategy:
      fail-fast: false
      matrix:
        machine: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test native
      - name: Again as root, which may attach
        run: sudo ctest --preset release --label-regex native

  windows:
    runs-on: windows-2022
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: >
          vcpkg install --triplet x64-windows-static-md
          boost-unordered boost-json boost-beast cli11 fmt protozero zlib
      - run: >
          cmake -S . -B build -DSONDE_BUILD_TESTS=ON -DVCPKG_TARGET_TRIPLET=x64-windows-static-md
          --toolchain "$env:VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake"
      - run: cmake --build build --config Release --parallel
      - run: ctest --test-dir build --build-config Release --output-on-failure --no-tests=error
