# Bash completion for h5ckpt(1).
# shellcheck shell=bash

_h5ckpt() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command='' options_ended='' choices word
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == -- ]] && options_ended=yes
        [[ -z $command && $word != -* ]] && command=$word
    done

    # Bash splits "--to=h5" into three words.
    if [[ $current == = ]]; then
        current=''
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    # With no reply, "-o default" completes file names.
    COMPREPLY=()
    if [[ -z $command ]]; then
        choices='ls cat set verify diff stats graph convert merge --step --blocks --help --version'
    elif [[ -n $options_ended ]]; then
        return
    elif [[ $previous == --to ]]; then
        choices='h5 hdf5 safetensors tfjs'
    elif [[ $previous == --step ]]; then
        choices='best highest latest lowest'
    elif [[ $previous == --cast ]]; then
        choices='f64 f32 f16 bf16 f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz i8 i16 i32 i64 u8 u16 u32 u64'
    elif [[ $current == -* ]]; then
        local writing='--to --include --exclude --rename --cast --max-part-bytes --compress --base --attach --meta --lossy'
        case $command in
            ls) choices='--json --depth --flat --id' ;;
            cat) choices='--raw' ;;
            diff) choices='--atol --rtol --id' ;;
            stats) choices='--json --histogram --id' ;;
            convert) choices="$writing --id --node --no-verify --salvage" ;;
            merge) choices="$writing --average --last" ;;
        esac
        choices+=' --step --blocks --help'
    else
        return
    fi
    for word in $choices; do
        [[ $word == "$current"* ]] && COMPREPLY+=("$word")
    done
    return 0
}

complete -o default -F _h5ckpt h5ckpt
