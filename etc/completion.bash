# Completion of cclrun, ccl-info and ccl-bench in bash. It reads the --help of the very program
# that is being typed, so it knows no option of its own and cannot fall behind.

# Fills the caller's `takes` with each option's argument as the help names it, or with nothing.
_ccl_read_options() {
    local line form name names
    while IFS= read -r line; do
        [[ $line =~ ^\ {2,6}(-.*) ]] || continue
        form=${BASH_REMATCH[1]%%  *} names=()
        while [[ $form =~ ^(-[[:alnum:]-]+),?\ ?(.*) ]]; do
            names+=("${BASH_REMATCH[1]}") form=${BASH_REMATCH[2]}
        done
        for name in "${names[@]}"; do
            takes[$name]=$form
        done
    done <<<"$1"
}

_ccl_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_ccl_offer_paths() {
    compopt -o filenames 2>/dev/null
    _ccl_offer "$@"
}

# In an argument's name, words in lower case are choices, and those in capitals are kinds.
_ccl_offer_argument() {
    local choice choices
    IFS='|' read -ra choices <<<"$1"
    for choice in "${choices[@]}"; do
        case $choice in
        FILE | PATH | PROGRAM) _ccl_offer_paths -f ;;
        DIR) _ccl_offer_paths -d ;;
        COMMAND) _ccl_offer_paths -c ;;
        NAME?*VALUE*) _ccl_offer -e ;;
        [[:lower:]]*) _ccl_offer -W "$choice" ;;
        esac
    done
}

# Fills the caller's `words`. bash cuts --a=b and host:4 into three.
_ccl_join_words() {
    local word glue=
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        if [[ ${#words[@]} -gt 0 && ($glue || $word == [=:@]) ]]; then
            words[-1]+=$word
        else
            words+=("$word")
        fi
        glue=
        [[ $word == [=:@] ]] && glue=yes
    done
}

_ccl() {
    local current=$2 program help word words=() argument='' owed=0 ended=''
    local -A takes=()
    COMPREPLY=()
    program=$(xargs printf %s <<<"$1" 2>/dev/null) # without its quoting
    help=$("${program/#\~\//$HOME/}" --help 2>/dev/null </dev/null) || return 0
    _ccl_read_options "$help"
    _ccl_join_words

    for word in "${words[@]:0:${#words[@]}-1}"; do
        if ((owed)); then
            owed=$((owed - 1)) argument=
        elif [[ $word == -- && ! $ended ]]; then
            ended=yes
        elif [[ $word == -* && ! $ended ]]; then
            argument=${takes[$word]-}
            case $argument in
            '' | '['*) ;;
            *' '*) owed=2 ;;
            *) owed=1 ;;
            esac
        elif [[ $help == *'[--] PROGRAM'* ]]; then # the rest is the program's
            _ccl_offer_paths -f
            return 0
        fi
    done

    word=${words[-1]}
    if ((owed)); then
        _ccl_offer_argument "$argument"
    elif [[ $word == -*=* && ! $ended ]]; then
        _ccl_offer_argument "${takes[${word%%=*}]-}"
    elif [[ $word != -* && $help == *'[--] PROGRAM'* ]]; then
        _ccl_offer_argument COMMAND
    elif [[ $word != -* && $help =~ Collectives:([^:]*)$'\n'[[:upper:]] ]]; then
        _ccl_offer -W "${BASH_REMATCH[1]//,/ }"
    else
        _ccl_offer -W "${!takes[*]}"
    fi
    return 0
}

complete -F _ccl cclrun ccl-info ccl-bench
