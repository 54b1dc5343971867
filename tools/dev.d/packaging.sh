# shellcheck shell=bash
# Uses h5ckpt as another project would, outside the checkout, and checks the installed headers and libraries.

: "${root:?}" "${build:?}"
consumer=$root/test/packaging/consumer
LIBRARIES=(h5ckpt h5ckpt-mpi)
# Unoptimised, since several builds are made and none is timed. The ABI is read from the debugging information.
PACKAGE_OPTIONS=("${ALL_FORMATS[@]}" -Dbuildtype=debug -Dtests=disabled -Dmpi=enabled --libdir=lib)

# expect TEXT COMMAND...: the command succeeds and prints just that.
expect() {
    local found
    found=$("${@:2}")
    [[ $found == "$1" ]] || {
        printf '%s printed\n%s\nand not\n%s\n' "${*:2}" "$found" "$1"
        return 1
    }
}

# dynamic_entries TAG PATTERN FILE: the values of that tag in the file's dynamic section that match.
dynamic_entries() {
    objdump -p "$3" | awk -v tag="$1" -v pattern="$2" '$1 == tag && $2 ~ pattern { print $2 }'
}

# needs COUNT PATTERN FILE: that many of the file's shared libraries match.
needs() {
    local found
    found=$(dynamic_entries NEEDED "$2" "$3")
    expect "$1" wc -w <<<"$found"
}

foreign_symbols() {
    nm -g --defined-only "$1" | awk 'NF == 3 && $3 !~ /^(h5ckpt|hc)_/'
}

# enter_scratch NAME: a new folder, outside the checkout, to work in.
enter_scratch() {
    mkdir "$scratch/$1"
    cd "$scratch/$1" || return
}

use_prefix() {
    prefix=$scratch/$1/prefix
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
}

# A repository of the checkout as it stands, so that uncommitted work is what gets checked.
make_repository() {
    enter_scratch repository
    export GIT_CONFIG_GLOBAL=/dev/null
    git init --quiet
    (cd "$root" && git --git-dir="$scratch/repository/.git" --work-tree=. add --all)
    git -c user.name=test -c user.email=test@localhost commit --quiet --message "The checkout"
    git reset --quiet --hard
    quietly meson setup build "${PACKAGE_OPTIONS[@]}"
    quietly meson dist -C build --no-tests --formats gztar
    cp build/meson-dist/h5ckpt-*.tar.gz "$scratch/h5ckpt.tar.gz"
}

unpack_archive() {
    mkdir -p "$1"
    tar -xf "$scratch/h5ckpt.tar.gz" --strip-components=1 -C "$1"
}

# install_source [MESON_OPTION...]: installs ./source into ./prefix, and removes all else, so that nothing can lean on it.
install_source() {
    quietly meson setup build source --prefix="$PWD/prefix" "${PACKAGE_OPTIONS[@]}" "$@"
    quietly meson install -C build
    rm -rf build source
}

install_from_archive() {
    enter_scratch archive
    unpack_archive source
    install_source
}

# pip builds the wheel first, and the installation reuses its objects.
install_from_git() {
    enter_scratch git
    git clone --quiet "file://$scratch/repository" source
    use_python_tools
    build_wheel ./source wheel --config-settings=build-dir="$PWD/build" --config-settings=setup-args=-Dbuildtype=debug
    install_source --reconfigure -Dpython=false
}

runs_main_job() {
    expect "h5ckpt $(project_version) restored 3 4" "$1"
}

project_version() {
    sed -n "s/^  version: '\(.*\)',/\1/p" "$root/meson.build"
}

use_through_pkg_config() {
    use_prefix "$1"
    enter_scratch "$1-pkg-config"
    local flags
    read -ra flags < <(pkg-config --cflags --libs h5ckpt)
    cc "$consumer/main.c" "${flags[@]}" -o shared
    needs 1 h5ckpt shared
    runs_main_job ./shared
    read -ra flags < <(pkg-config --cflags --libs --static h5ckpt)
    cc "$consumer/main.c" "${flags[@]/#-lh5ckpt/-l:libh5ckpt.a}" -o static
    needs 0 h5ckpt static
    runs_main_job ./static

    read -ra flags < <(pkg-config --cflags --libs h5ckpt-mpi)
    cc "$consumer/mpi.c" "${flags[@]}" -o ranks
    expect "10 11" "$root/test/packaging/mpirun.sh" ./ranks

    quietly "$prefix/bin/h5ckpt" verify model.h5
    test -s "$prefix/share/man/man1/h5ckpt.1"
    test -s "$prefix/share/doc/h5ckpt/docs/guide.md"
    test -s "$prefix/share/bash-completion/completions/h5ckpt"
}

# From a prefix that has been moved, and with no help from the environment.
use_from_cmake() {
    enter_scratch "$1-cmake"
    cp -a "$scratch/$1/prefix" moved
    quietly cmake -G Ninja -S "$consumer" -B . -DCMAKE_PREFIX_PATH="$PWD/moved"
    ! grep -F "$scratch/$1/prefix" build.ninja || return 1
    quietly ninja
    runs_main_job ./consumer
    expect "10 11" "$root/test/packaging/mpirun.sh" ./ranks
    cmake_refuses 'find_package(h5ckpt 99 REQUIRED)' 'version: '"$(project_version)"
    cmake_refuses 'find_package(h5ckpt REQUIRED COMPONENTS Fortran)' 'component Fortran is missing'
}

# cmake_refuses CALL REASON
cmake_refuses() {
    local folder
    folder=$(mktemp -d -p .)
    printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(refused C)' "$1" >"$folder/CMakeLists.txt"
    ! cmake -G Ninja -S "$folder" -B "$folder" -DCMAKE_PREFIX_PATH="$PWD/moved" &>"$folder/log" || return 1
    grep -qF "$2" "$folder/log"
}

# use_as_subproject NAME shared|static WRAP_LINE...
use_as_subproject() {
    enter_scratch "$1-subproject"
    cp "$consumer/main.c" "$consumer/meson.build" .
    mkdir -p subprojects/packagefiles
    cp "$scratch/h5ckpt.tar.gz" subprojects/packagefiles
    printf '%s\n' "${@:3}" >subprojects/h5ckpt.wrap
    quietly meson setup build --buildtype=plain --force-fallback-for=h5ckpt -Dh5ckpt:default_library="$2"
    quietly ninja -C build consumer
    needs "$([[ $2 == shared ]] && echo 1 || echo 0)" h5ckpt build/consumer
    runs_main_job build/consumer
}

# headers_are_clean COMPILER...: with no include path but ours, so also with no header of HDF5's.
headers_are_clean() {
    use_prefix archive
    enter_scratch "headers-$1"
    local header mpi compile=("$@" -Wall -Wextra -Wpedantic -Wshadow -Wundef -Werror -I "$prefix/include")
    # Every public struct that can grow must be free of padding, which a caller need not have zeroed.
    for header in h5ckpt.h h5ckpt_bind.h h5ckpt_team.h; do
        echo "#include <$header>" | "${compile[@]}" -Wpadded -fsyntax-only -
    done
    read -ra mpi < <(pkg-config --cflags-only-I mpi-c)
    echo "#include <h5ckpt_mpi.h>" | "${compile[@]}" "${mpi[@]/#-I/-isystem}" -fsyntax-only -
    echo "#include <h5ckpt_opencl.h>" | "${compile[@]}" -DCL_TARGET_OPENCL_VERSION=300 -fsyntax-only -
    "${compile[@]}" "$consumer/bind.c" -L "$prefix/lib" -lh5ckpt -o bind
    expect "f32[2][3] f64[4] bf16[5] i64 bool string $(project_version)" ./bind
    "${compile[@]}" "$consumer/sizes.c" -L "$prefix/lib" -lh5ckpt -o sizes
    ./sizes
    if "${compile[@]}" -DBIND_CONST -fsyntax-only "$consumer/bind.c" 2>/dev/null; then
        echo "a pointer to const was bound"
        return 1
    fi
}

# library_exports NAME HEADER...: the headers' functions and nothing else, each in a version node.
library_exports() {
    use_prefix archive
    local library=$prefix/lib/lib$1.so major
    major=$(project_version | cut -d . -f 1)
    cd "$prefix/include" || return
    diff <(sed -n 's/^H5CKPT_API [^(]*\b\(h5ckpt_\w*\)(.*/\1/p' "${@:2}" | sort) \
        <(nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' |
            sed -E "s/@@H5CKPT_(MPI_)?$major\.[0-9]+$//; t; s/$/ has no version/" | sort)
    expect "lib$1.so.$major" dynamic_entries SONAME . "$library"
    # The archive hides nothing, so its names must not collide with a program's.
    expect "" foreign_symbols "$prefix/lib/lib$1.a"
}

core_has_no_mpi() {
    use_prefix archive
    needs 0 mpi "$prefix/lib/libh5ckpt.so"
    needs 1 '^libmpi' "$prefix/lib/libh5ckpt-mpi.so"
}

# describe_abi NAME: the installed library's functions, and the types of the installed headers.
describe_abi() {
    abidw --headers-dir "$prefix/include" --drop-private-types --drop-undefined-syms --exported-interfaces-only \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-elf-needed --no-architecture \
        --type-id-style hash "$prefix/lib/lib$1.so"
}

abi_is_kept() {
    use_prefix archive
    enter_scratch "abi-$1"
    describe_abi "$1" >built.abi
    quietly "$PYTHON" "$root/tools/dev.d/check_abi.py" "$root/test/packaging/lib$1.abi" built.abi
}

# The value of each enumerator. The flags have no named type, so they are in no function's signature for abidw to find.
describe_constants() {
    {
        printf '#include <h5ckpt_team.h>\n#include <stdio.h>\nint main(void) {\n'
        echo '#include <h5ckpt_team.h>' | cc -E -I "$prefix/include" - | grep -oE '\bH5CKPT_\w+' | sort -u |
            sed 's/.*/printf("& %d\\n", &);/'
        echo '}'
    } | cc -x c -I "$prefix/include" - -o constants
    ./constants
}

constants_are_kept() {
    use_prefix archive
    enter_scratch constants
    describe_constants >built.txt
    expect "" comm -23 <(sort "$root/test/packaging/constants.txt") <(sort built.txt)
}

make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
}

check_packaging() {
    local source compiler library
    check "meson dist" make_repository
    for source in archive git; do
        check "$source: install" "install_from_$source"
        check "$source: pkg-config, shared and static, and MPI" use_through_pkg_config "$source"
        check "$source: CMake" use_from_cmake "$source"
    done
    check "archive: a static Meson subproject" use_as_subproject archive static \
        "[wrap-file]" "directory = h5ckpt-$(project_version)" "source_filename = h5ckpt.tar.gz"
    check "git: a shared Meson subproject" use_as_subproject git shared \
        "[wrap-git]" "url = file://$scratch/repository" "revision = head"
    for compiler in gcc clang; do
        check "the headers as C11 with $compiler" headers_are_clean "$compiler" -x c -std=c11
    done
    for compiler in g++ clang++; do
        check "the headers as C++17 with $compiler" headers_are_clean "$compiler" -x c++ -std=c++17
    done
    check "the exports of libh5ckpt" library_exports h5ckpt h5ckpt.h h5ckpt_team.h
    check "the exports of libh5ckpt-mpi" library_exports h5ckpt-mpi h5ckpt_mpi.h
    check "only libh5ckpt-mpi links MPI" core_has_no_mpi
    for library in "${LIBRARIES[@]}"; do
        check "the ABI of lib$library" abi_is_kept "$library"
    done
    check "the values of the constants" constants_are_kept
}

write_abi_baselines() {
    local library
    make_scratch
    make_repository
    install_from_archive
    use_prefix archive
    for library in "${LIBRARIES[@]}"; do
        describe_abi "$library" >"$root/test/packaging/lib$library.abi"
    done
    describe_constants | LC_ALL=C sort >"$root/test/packaging/constants.txt"
    echo "Wrote the baselines in test/packaging/"
}
