# shellcheck shell=bash
# _gputap_describe "COMMAND" and "COMMAND OPTION" set the variables that say what may follow.
_gputap() {
    local word=$2 previous=$3 command='' kind='' words='' options='' runs=0 head='' i
    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    _gputap_describe "$command"
    ((COMP_CWORD > 2)) && words=''
    for ((i = 2; runs && i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 == COMP_CWORD)) && kind='command' || kind='file'
        command='' options=''
        break
    done
    # bash cuts --option=value into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == -* || ($kind == choice && -z $words) ]] && kind=choice words=$options
    _gputap_describe "$command $previous"

    [[ ($kind == list || $kind == pid) && $word == *,* ]] && head=${word%,*},
    case $kind in
    pid) mapfile -t COMPREPLY < <(cd /proc && compgen -P "$head" -d -X '*[!0-9]*' -- "${word#"$head"}") ;;
    choice | list) mapfile -t COMPREPLY < <(compgen -P "$head" -W "$words" -- "${word#"$head"}") ;;
    command) mapfile -t COMPREPLY < <(compgen -c -- "$word") ;;&
    file | command) compopt -o default ;;
    folder) compopt -o dirnames ;;
    esac
}

complete -F _gputap gputap
