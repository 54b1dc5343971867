# shellcheck shell=bash
# Builds for other platforms: aarch64 Linux, whose suite runs under an emulator, and macOS, which is only compiled.

: "${root:?}" "${build:?}"
CROSS_PACKAGES=(clang lld llvm)
sysroot=$build/sysroot-arm64
macos_sdk=$build/sdk-macos

# Unpacks Debian's arm64 libraries into $sysroot. Installed, some of them would displace this machine's own.
make_sysroot() {
    local packages=(libgcc-12-dev check) package link state=$build/apt-arm64
    for package in "${BUILD_PACKAGES[@]}"; do
        [[ $package != *-dev ]] || packages+=("$package")
    done
    ! is_made_from "$sysroot" "${packages[*]}" || return 0
    echo "Unpacking Debian's arm64 packages in $sysroot"
    rm -rf "$sysroot" "$state"
    mkdir -p "$sysroot" "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    cat >"$state/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "arm64";
APT::Architectures { "arm64"; };
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state";
Debug::NoLocking "true";
END
    quietly apt-get -c "$state/apt.conf" update
    quietly apt-get -c "$state/apt.conf" install --yes --download-only --no-install-recommends "${packages[@]}"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$sysroot"
    done
    while IFS= read -r -d '' link; do
        ln -sfn "$sysroot$(readlink "$link")" "$link"
    done < <(find "$sysroot" -lname '/*' -print0)
    rm -rf "$state"
    mark_made_from "$sysroot" "${packages[*]}"
}

# write_cross_file NAME SYSTEM CPU ROOT COMPILER...: build/NAME.ini, which finds libraries below ROOT.
write_cross_file() {
    local compiler
    printf -v compiler "'%s', " "${@:5}"
    cat >"$build/$1.ini" <<END
[host_machine]
system = '$2'
cpu_family = '$3'
cpu = '$3'
endian = 'little'

[properties]
sys_root = '$4'
pkg_config_libdir = ['$4/usr/lib/aarch64-linux-gnu/pkgconfig', '$4/usr/share/pkgconfig']
needs_exe_wrapper = $([[ $2 == linux ]] && echo false || echo true)

[binaries]
c = [${compiler%, }]
pkgconfig = 'pkg-config'
ar = 'llvm-ar'
strip = 'llvm-strip'
END
}

# Open MPI is left out: its launcher starts programs of its own, which would need the emulator too.
# So are URLs, whose libcurl the sysroot lacks.
suite_on_aarch64() {
    write_cross_file aarch64 linux aarch64 "$sysroot" "$root/tools/dev.d/emulated-cc.sh" "$sysroot"
    configure aarch64 clang "${TEST_OPTIONS[@]}" -Dmpi=disabled -Dcurl=disabled -Dopencl=disabled \
        -Doptimization=2 -Ddebug=false --cross-file "$build/aarch64.ini"
    quietly ninja -C "$build/aarch64"
    run_suite aarch64 --timeout-multiplier 3
}

matrix_aarch64() {
    install_packages "${TEST_PACKAGES[@]}" "${CROSS_PACKAGES[@]}" qemu-user
    make_sysroot
    check "aarch64: the suite, under qemu" suite_on_aarch64
}

# Apple's headers, and beside them those of the libraries that we use. These are Debian's, so nothing can be linked.
make_macos_sdk() {
    local apple package file
    apple=$("$build/venv-macos/bin/python" -c 'import ziglang; print(ziglang.__path__[0])')/lib/libc
    rm -rf "$macos_sdk"
    mkdir -p "$macos_sdk/usr/lib" "$macos_sdk/usr/share/pkgconfig"
    cp -rp "$apple/include/any-macos-any" "$macos_sdk/usr/include"
    cp "$apple/darwin/libSystem.tbd" "$macos_sdk/usr/lib"
    for package in "${BUILD_PACKAGES[@]}"; do
        [[ $package == *-dev && $package != libc6-dev ]] || continue
        while read -r file; do
            case $file in
            /usr/include/*.h) install -D -p -m 644 "$file" "$macos_sdk$file" ;;
            *.pc) grep -vE '^(Libs|Requires)' "$file" >"$macos_sdk/usr/share/pkgconfig/${file##*/}" ;;
            esac
        done < <(dpkg-query --listfiles "$package")
    done
    # Debian's HDF5 was configured for glibc.
    sed -i '/define H5_HAVE_FEATURES_H/d' "$macos_sdk/usr/include/hdf5/serial/H5pubconf.h"
}

# compile_for_macos CPU
compile_for_macos() {
    local name=macos-$1 objects
    write_cross_file "$name" darwin "$1" "$macos_sdk" \
        clang "--target=$1-apple-macos11" -isysroot "$macos_sdk" -fuse-ld=lld -Qunused-arguments
    configure "$name" clang "${ALL_FORMATS[@]}" -Dwerror=true -Dtests=disabled -Dmpi=disabled \
        --cross-file "$build/$name.ini"
    mapfile -t objects < <(ninja -C "$build/$name" -t inputs tools/h5ckpt | grep '\.o$')
    ((${#objects[@]}))
    quietly ninja -C "$build/$name" "${objects[@]}"
    echo "   compiled ${#objects[@]} files"
}

matrix_macos() {
    local cpu
    install_packages "${BUILD_PACKAGES[@]}" "${CROSS_PACKAGES[@]}" python3-venv
    make_venv macos "$root/tools/dev.d/macos-requirements.txt"
    make_macos_sdk
    for cpu in aarch64 x86_64; do
        check "macOS on $cpu: the library and the command compile" compile_for_macos "$cpu"
    done
}
