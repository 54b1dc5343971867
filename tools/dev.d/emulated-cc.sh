#!/bin/bash
# usage: emulated-cc.sh SYSROOT ARGUMENT...
# A C compiler for aarch64 whose programs start on this machine: each is linked as NAME.elf, and NAME is a script that
# runs it under qemu. So a test can start or build other programs, with no binfmt handler on the machine.
set -euo pipefail

sysroot=$1
shift
output='' previous='' links_program=true linker=(-fuse-ld=lld)
for argument; do
    case $argument in
    -c | -E | -S | -fsyntax-only) links_program=false linker=() ;;
    -shared | -r) links_program=false ;;
    esac
    [[ $previous != -o ]] || output=$argument
    previous=$argument
done

clang --target=aarch64-linux-gnu --sysroot="$sysroot" "${linker[@]}" "$@"

if $links_program && [[ -f $output ]]; then
    mv "$output" "$output.elf"
    # shellcheck disable=SC2016 # for the script to expand
    printf '#!/bin/sh\nexec qemu-aarch64 -L %s -0 "$0" %s "$@"\n' "${sysroot@Q}" '"$0.elf"' >"$output"
    chmod +x "$output"
fi
