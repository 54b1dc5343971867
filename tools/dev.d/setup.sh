# shellcheck shell=bash disable=SC2034 # the lists are for the files sourced beside this one
# Debian packages, Python environments and build folders.

build=${root:?}/build
# Debian's, whichever comes first on PATH: it has h5py, and the pinned packages are chosen for it.
PYTHON=/usr/bin/python3

BUILD_PACKAGES=(gcc libc6-dev meson ninja-build pkgconf libhdf5-dev libxxhash-dev libjansson-dev uthash-dev
    libprotobuf-c-dev protobuf-c-compiler libisal-dev libsnappy-dev libzip-dev libzstd-dev zlib1g-dev libcurl4-openssl-dev
    libexpat1-dev)
PYTHON_PACKAGES=("${BUILD_PACKAGES[@]}" python3-dev python3-venv)
TEST_PACKAGES=("${PYTHON_PACKAGES[@]}" check g++ hdf5-tools python3-h5py python3-numpy zstd graphviz libopenmpi-dev
    openmpi-bin locales openssl ocl-icd-opencl-dev pocl-opencl-icd)
LINT_PACKAGES=(clang-format clang-tidy shellcheck)
PACKAGING_PACKAGES=(abigail-tools cmake git xz-utils)

# Required, so that a missing library is an error and not a build without its format.
ALL_FORMATS=(-D{gguf,keras,numpy,safetensors,tensorflow,tfjs,torch}"=enabled")
TEST_OPTIONS=("${ALL_FORMATS[@]}" -Ddebug=true -Dwerror=true -Dtests=enabled -Dmpi=enabled -Dcurl=enabled
    -Dopencl=enabled)

die() {
    echo "tools/dev: $*" >&2
    exit 2
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "tools/dev: this is not Debian; going on as if these were installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o Dpkg::Use-Pty=0 install --no-install-recommends "${missing[@]}" >/dev/null
}

# is_made_from FOLDER RECIPE: whether the folder was finished from this recipe, in this place.
is_made_from() {
    [[ -f $1/recipe && $(<"$1/recipe") == "$1 $2" ]]
}

mark_made_from() {
    echo "$1 $2" >"$1/recipe"
}

# make_venv NAME REQUIREMENTS [REQUIREMENTS_WITHOUT_DEPENDENCIES]: makes build/venv-NAME. The last file may be absent.
make_venv() {
    local venv=$build/venv-$1 lists=("$2") recipe
    [[ ! -f ${3:-} ]] || lists+=("$3")
    recipe=$(cat "${lists[@]}")
    ! is_made_from "$venv" "$recipe" || return 0
    echo "Installing ${2#"$root/"} from PyPI"
    "$PYTHON" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet -r "$2"
    [[ ! -f ${3:-} ]] || "$venv/bin/python" -m pip install --quiet --no-deps -r "$3"
    mark_made_from "$venv" "$recipe"
}

# Installs the object store that the tests start on loopback, and tells them where it is.
use_object_store() {
    if command -v micromamba >/dev/null; then
        export H5CKPT_S3_SERVER=$build/minio/bin/minio
        [[ -x $H5CKPT_S3_SERVER ]] ||
            quietly micromamba create --yes --prefix "$build/minio" --override-channels --channel conda-forge minio-server
    else
        make_venv moto "$root/test/storage/s3/requirements.txt"
        export H5CKPT_S3_SERVER=$build/venv-moto/bin/moto_server
    fi
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output"
        return 1
    }
}

# configure NAME COMPILER OPTION...: sets build/NAME up, anew if the options have changed.
configure() {
    local folder=$build/$1 compiler=$2
    ! is_made_from "$folder" "$*" || return 0
    rm -rf "$folder"
    CC=$compiler quietly meson setup "$folder" "$root" "${@:3}"
    mark_made_from "$folder" "$*"
}

# build_release [MESON_OPTION...]
build_release() {
    echo "Building in $build/release"
    configure release gcc "${ALL_FORMATS[@]}" -Dbuildtype=release -Dtests=disabled -Dmpi=disabled "$@"
    quietly ninja -C "$build/release"
}
