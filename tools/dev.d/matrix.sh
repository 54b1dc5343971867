# shellcheck shell=bash
# The suite on every HDF5 in use, and each one's files under the others; and the other platforms.

: "${root:?}" "${build:?}"
MATRIX_PARTS=(hdf5 posix network aarch64 macos)
CONDA_HDF5_VERSIONS=(1.14 2)

# Sets `prefixes` to the installations of HDF5 that are not Debian's.
find_hdf5_prefixes() {
    local version prefix
    IFS=: read -ra prefixes <<<"${H5CKPT_HDF5_PREFIXES:-}"
    ((${#prefixes[@]} == 0)) || return 0
    for version in "${CONDA_HDF5_VERSIONS[@]}"; do
        prefix=$build/conda-hdf5-$version
        prefixes+=("$prefix")
        [[ ! -f $prefix/include/hdf5.h || ! -f $prefix/include/zip.h ]] || continue
        command -v micromamba >/dev/null || die "matrix needs micromamba, or H5CKPT_HDF5_PREFIXES"
        echo "Installing HDF5 $version from conda-forge"
        quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
            "hdf5=$version.*=nompi*" libzip
    done
}

# add_prefix PREFIX: adds a build on that HDF5 to `builds`, through a pkg-config file, which some installations lack.
# It takes the prefix's libzip and libcurl too, if any: one process cannot hold Debian's OpenSSL and the prefix's.
add_prefix() {
    local prefix version folder package
    [[ -f $1/include/H5public.h ]] || die "$1 holds no HDF5"
    prefix=$(readlink -f "$1")
    version=$(sed -n 's/^#define H5_VERSION "\([0-9.]*\).*/\1/p' "$prefix/include/H5pubconf.h")
    folder=$build/pkgconfig/h5-$version
    mkdir -p "$folder"
    for package in libzip libcurl; do
        [[ ! -f $prefix/lib/pkgconfig/$package.pc ]] ||
            grep -v '^Requires' "$prefix/lib/pkgconfig/$package.pc" >"$folder/$package.pc"
    done
    cat >"$folder/h5-$version.pc" <<EOF
Name: HDF5
Description: HDF5 $version
Version: $version
Cflags: "-I$prefix/include"
Libs: "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" -lhdf5
EOF
    builds+=("gcc-h5-$version")
}

# suite_on COMPILER-PACKAGE
suite_on() {
    configure "$1" "${1%%-*}" "${TEST_OPTIONS[@]}" -Doptimization=1 -Ddebug=false -Dhdf5_package="${1#*-}" \
        -Dpkg_config_path="$build/pkgconfig/${1#*-}"
    quietly ninja -C "$build/$1"
    echo "   on $(ldd "$build/$1/lib/libh5ckpt.so" | awk '/libhdf5/ { print $1 }')"
    run_suite "$1"
}

# Every dtype, shared nodes and cycles, strings, shards; each as one file and in parts.
write_files_with() {
    local data=$root/test/data sample
    rm -rf "$build/$1/exchange"
    mkdir "$build/$1/exchange"
    cd "$build/$1/exchange" || return
    for sample in "$data"/safetensors/dtypes/model.safetensors "$data"/tf/{dtypes,modules,sharded_slices}/*.index; do
        local name=${sample#"$data/"}
        ../tools/h5ckpt convert "$sample" "${name//\//-}.h5"
        ../tools/h5ckpt convert --max-part-bytes 256 "$sample" "${name//\//-}.split.h5"
        printf '%s\0' "${name//\//-}.h5" "$sample" "${name//\//-}.split.h5" "$sample" >>written
    done
}

# read_files_with READER WRITER: verify goes through the reader's libhdf5, and diff compares with the source.
read_files_with() {
    local command=$build/$1/tools/h5ckpt file sample
    cd "$build/$2/exchange" || return
    test -s written
    while IFS= read -r -d '' file && IFS= read -r -d '' sample; do
        quietly "$command" verify "$file"
        quietly "$command" diff "$file" "$sample"
    done <written
}

matrix_hdf5() {
    local prefixes prefix builds=(gcc-hdf5-serial clang-hdf5-serial gcc-hdf5-openmpi) reader writer
    install_packages "${TEST_PACKAGES[@]}" clang libhdf5-openmpi-dev
    use_object_store
    find_hdf5_prefixes
    for prefix in "${prefixes[@]}"; do
        add_prefix "$prefix"
    done
    for writer in "${builds[@]}"; do
        check "$writer: the suite" suite_on "$writer"
        check "$writer: write files" write_files_with "$writer"
    done
    for reader in "${builds[@]}"; do
        check "$reader: read the files of all" read_all_files_with "$reader"
    done
}

read_all_files_with() {
    local writer
    for writer in "${builds[@]}"; do
        read_files_with "$1" "$writer"
    done
}

matrix_posix() {
    install_packages "${TEST_PACKAGES[@]}" clang
    use_object_store
    check "the suite, with clang on the POSIX path" suite_on_posix_path
}

heat_over_tcp() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    configure network gcc "${ALL_FORMATS[@]}" -Dbuildtype=debug -Dtests=disabled -Dmpi=enabled
    quietly ninja -C "$build/network"
    "${as_root[@]}" "$root/test/mpi/network.sh" "$build/network/tools/examples/mpi/heat" "$build/network/tools/h5ckpt"
}

matrix_network() {
    install_packages "${TEST_PACKAGES[@]}" iproute2
    check "ranks over TCP, in network namespaces" heat_over_tcp
}

command_matrix() {
    local part
    (($#)) || set -- "${MATRIX_PARTS[@]}"
    for part; do
        [[ " ${MATRIX_PARTS[*]} " == *" $part "* ]] || die "matrix has no part '$part', only: ${MATRIX_PARTS[*]}"
    done
    for part; do
        "matrix_$part"
    done
    summarise
}
