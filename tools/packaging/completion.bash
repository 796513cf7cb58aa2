# shellcheck shell=bash
# Bash completion for cudatrace. It also works when sourced without the bash-completion package.

_cudatrace_offer() { # COMPGEN_OPTION...
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_cudatrace_offer_codes() { # CUDATRACE
    # shellcheck disable=SC2016 # the backticks are Markdown's
    _cudatrace_offer -W "$("$1" explain --list 2>/dev/null | sed -n 's/^| `\([a-z-]*\)`.*/\1/p')"
}

# Prints the position of the traced program's name, if the line has come that far.
_cudatrace_program_position() {
    local i
    for ((i = 2; i <= COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) ((i < COMP_CWORD)) && echo $((i + 1)) && return ;;
        --format | --output | -o | --rounds | --ignore) [[ ${COMP_WORDS[++i]-} == = ]] && ((i++)) ;;
        -*) ;;
        *) echo "$i" && return ;;
        esac
    done
}

_cudatrace() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} program=
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _cudatrace_offer -W 'doctor run report check explain triage verify fix bundle diff --shim-path --version --help'
        return
    fi
    [[ $command == run || $command == fix ]] && program=$(_cudatrace_program_position)
    if [[ $program ]]; then
        if declare -F _command_offset >/dev/null; then
            _command_offset "$program"
        elif ((program == COMP_CWORD)); then
            _cudatrace_offer -c
        fi
        return
    fi
    # Bash splits --format=json into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $current == = ]] && current=
    case $previous,$current in
    --format,*) _cudatrace_offer -W 'text json markdown html' ;;
    --gpu,*) _cudatrace_offer -W 'sm_70 sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_120' ;;
    --output,* | -o,* | --log,* | --rounds,* | --root,* | --driver,* | --env,* | --pid,*) ;;
    --ignore,*) _cudatrace_offer_codes "$1" ;;
    *,-*) _cudatrace_offer -W "$("$1" "$command" --help 2>/dev/null | grep -o '^  --[a-z-]*')" ;;
    explain,*)
        _cudatrace_offer_codes "$1"
        _cudatrace_offer -f
        compopt -o filenames 2>/dev/null
        ;;
    esac
    return 0
}

complete -o default -F _cudatrace cudatrace
