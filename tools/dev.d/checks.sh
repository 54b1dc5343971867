# shellcheck shell=bash
# Runs checks and test suites, and counts them.

: "${root:?}" "${build:?}"
# A line for each check: its passed and failed tests, and its title. It is a file, since checks run in subshells.
results=$build/results.$$

# check TITLE COMMAND...: runs the command to its first failure, and goes on whatever the result. It counts as one
# test, or as the tests that it ran through run_suite.
check() {
    local title=$1 started=$SECONDS status good=0 bad=0
    echo "== $title"
    mkdir -p "$build"
    counts=$(mktemp "$build/counts.XXXXXX")
    # In a condition, as with `||`, the subshell would ignore `set -e`.
    set +e
    (
        set -e
        "${@:2}"
    )
    status=$?
    set -e
    [[ ! -s $counts ]] || read -r good bad <"$counts"
    rm "$counts"
    if ((status == 0)); then
        echo "$((good ? good : 1)) 0 $title" >>"$results"
        echo "   passed in $((SECONDS - started)) s"
    else
        echo "$good $((bad ? bad : 1)) $title" >>"$results"
        echo "   FAILED after $((SECONDS - started)) s"
    fi
}

# side_by_side FIRST SECOND: runs both functions at once, so that one's serial steps leave no core idle. The second's
# output follows the first's.
side_by_side() {
    mkdir -p "$build"
    # shellcheck disable=SC2259,SC2260 # a pipeline, since a background job would ignore Ctrl-C
    "$2" &>"$results.log" </dev/null | "$1" </dev/null
    cat "$results.log"
    rm "$results.log"
}

summarise() {
    local good bad title passed=0 failed=0
    while read -r good bad title; do
        passed=$((passed + good)) failed=$((failed + bad))
        ((bad == 0)) || echo "FAILED: $title"
    done <"$results"
    rm "$results"
    echo "$passed passed, $failed failed"
    ((failed == 0))
}

# run_suite NAME [MESON_TEST_ARGUMENT...]: builds and runs the tests of build/NAME.
run_suite() {
    local folder=$build/$1 status=0
    # Given no names, Meson would build everything too, but print a line for each file.
    (($# > 1)) || quietly ninja -C "$folder"
    rm -f "$folder"/meson-logs/testlog*.json
    NINJA_STATUS='ninja: ' meson test -C "$folder" --print-errorlogs "${@:2}" |
        grep -v -e '^ninja: ' -e '^$' || status=$?
    "$PYTHON" "$root/tools/dev.d/count_tests.py" "$folder"/meson-logs/testlog*.json >"$counts"
    return "$status"
}

# Line numbers are all that a report needs, and full debugging information would slow every compilation and link.
configure_sanitizers() {
    configure sanitizers gcc "${TEST_OPTIONS[@]}" -Doptimization=1 -Ddebug=false -Db_sanitize=address,undefined \
        -Dpython=true -Dc_args='-g1 -fno-sanitize-recover=all'
}

suite_under_sanitizers() {
    configure_sanitizers
    # With the default quarantine of 256 MB, a test spends much of its time in page faults.
    ASAN_OPTIONS=quarantine_size_mb=16 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 run_suite sanitizers
}

threads_under_sanitizer() {
    configure threads gcc "${TEST_OPTIONS[@]}" -Doptimization=1 -Ddebug=false -Db_sanitize=thread -Dc_args=-g1
    # gcc 12's ThreadSanitizer cannot start where the kernel randomises addresses by more than 28 bits.
    local wrapper=()
    ! setarch -R true 2>/dev/null || wrapper=(--wrapper "setarch -R")
    TSAN_OPTIONS=halt_on_error=1 run_suite threads "${wrapper[@]}" threads device
}

# suite_on_posix_path [TEST...]
suite_on_posix_path() {
    configure posix clang "${TEST_OPTIONS[@]}" -Doptimization=1 -Ddebug=false -Dposix_only=true
    run_suite posix "$@"
}

# suite_on_core TEST...: of a build that leaves out every optional format.
suite_on_core() {
    configure core gcc -Dauto_features=disabled -Dtests=enabled -Dwerror=true -Dbuildtype=plain
    quietly ninja -C "$build/core" tools/h5ckpt "lib/libh5ckpt.so.$(project_version)"
    local file
    for file in tools/h5ckpt lib/libh5ckpt.so; do
        needs 3 '^lib(hdf5|xxhash|isal)' "$build/core/$file"
        expect "$(dynamic_entries NEEDED . "$build/core/$file")" \
            dynamic_entries NEEDED '^(lib(hdf5|xxhash|isal|[cm][.])|ld-)' "$build/core/$file"
    done
    expect "hdf5-serial libxxhash libisal" \
        xargs < <(pkg-config --print-requires-private "$build/core/meson-private/h5ckpt.pc" | cut -d ' ' -f 1)
    run_suite core "$@"
}
