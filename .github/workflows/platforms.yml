# Builds and tests on the systems that `make test-all` can only emulate or link for. It has not yet run.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CONFIGURE: cmake --preset release -DHALFPIXEL_CLI=OFF -DHALFPIXEL_TESTS=ON
  TEST: ctest --test-dir build/release --output-on-failure --no-tests=error --timeout 600 --parallel 3

jobs:
  arm:
    name: Arm Linux, with vcpkg
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: |
          eval "$CONFIGURE" --toolchain "$VCPKG_INSTALLATION_ROOT/scripts/buildsystems/vcpkg.cmake" \
            -DVCPKG_MANIFEST_FEATURES=tests
          cmake --build --preset release
          eval "$TEST"

  macos:
    name: macOS, with conda
    runs-on: macos-15
    timeout-minutes: 90
    defaults:
      run:
        shell: bash -el {0}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: environment.yml
      - run: |
          eval "$CONFIGURE" -DHALFPIXEL_FETCH=ON
          cmake --build --preset release
          eval "$TEST"

  windows:
    name: Windows, with MinGW and downloaded dependencies
    runs-on: windows-2025
    timeout-minutes: 90
    defaults:
      run:
        shell: msys2 {0}
    steps:
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: MINGW64
          pacboy: gcc:p cmake:p ninja:p gtest:p
      - run: |
          eval "$CONFIGURE" -DHALFPIXEL_FETCH=ON
          cmake --build --preset release
          eval "$TEST"

  android:
    name: Android ${{ matrix.api }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        api: [24, 35]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - run: make android demo-files
      - uses: actions/upload-artifact@v4
        with:
          name: aar-${{ matrix.api }}
          path: build/android/halfpixel.aar
      # No hosted runner is a phone, and only an x86-64 emulator is accelerated.
      - name: Build the same for the emulator
        run: |
          cmake --preset android -B build/emulator -DANDROID_ABI=x86_64
          cmake --build build/emulator --target halfpixel_jni
          cmake --install build/emulator --component java --prefix build/device --strip
          javac --release 8 -classpath build/device/halfpixel.jar -d build/classes tests/java/FindFace.java
          tools=("$ANDROID_HOME"/build-tools/*)
          "${tools[-1]}/d8" --min-api 24 --output build/device build/device/halfpixel.jar build/classes/*.class
          cp build/demo/face_detection_short_range.tflite build/device/face.tflite
          build/venv/bin/pip install pillow
          build/venv/bin/python -c 'import sys, PIL.Image; sys.stdout.buffer.write(PIL.Image.open(sys.argv[1]).convert("RGB").tobytes())' \
            build/demo/astronaut.png >build/device/photo.rgb
          sudo setfacl -m "u:$USER:rw" /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api }}
          arch: x86_64
          script: |
            adb push build/device /data/local/tmp/
            adb shell 'cd /data/local/tmp/device && chmod a-w classes.dex && LD_LIBRARY_PATH=$PWD dalvikvm64 -Xcheck:jni -Djava.library.path=$PWD -cp classes.dex FindFace face.tflite photo.rgb' | grep '^face '

  wheel:
    name: The wheel, on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-wheel
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: build/package/*.whl
