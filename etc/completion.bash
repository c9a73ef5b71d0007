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

# cclrun takes one dash for two, two for one, and _ for -. Sets the caller's `argument`.
_ccl_find_argument() {
    local name=${1//_/-}
    argument=${takes[$1]-}
    [[ $is_launcher && $name =~ ^--?([^-].+) ]] || return 0
    name=${BASH_REMATCH[1]}
    argument=${takes[-$name]-${takes[--$name]-}}
}

_ccl_offer_options() {
    local name
    _ccl_offer -W "${!takes[*]}"
    [[ $is_launcher && ${#COMPREPLY[@]} == 0 ]] || return 0
    for name in "${!takes[@]}"; do
        case $name in
        --*) _ccl_offer -W "${name#-}" ;;
        -??*) _ccl_offer -W "-$name" ;;
        esac
    done
}

# Offers these words, also after a comma.
_ccl_offer_items() {
    local before=${current%"${current##*,}"} current=${current##*,}
    _ccl_offer -P "$before" -W "$1"
}

# Offers the names on the help's line with that title.
_ccl_offer_listed() {
    if [[ ${help,,} =~ $'\n'"${1,,}":([^$'\n']*) ]]; then
        _ccl_offer_items "${BASH_REMATCH[1]//,/ }"
    fi
}

_ccl_offer_nics() {
    local class paths
    for class in infiniband cxi; do
        mapfile -t paths < <(compgen -G "${HWLOC_FSROOT-}/sys/class/$class/*")
        _ccl_offer_items "${paths[*]##*/}"
    done
}

# In an argument's name, words in lower case are choices, and those in capitals are kinds or the
# titles of lists.
_ccl_offer_argument() {
    local choice choices
    IFS='|' read -ra choices <<<"$1"
    for choice in "${choices[@]}"; do
        case $choice in
        FILE | PATH | PROGRAM) _ccl_offer_paths -f ;;
        DIR) _ccl_offer_paths -d ;;
        COMMAND) _ccl_offer_paths -c ;;
        NAME?*VALUE*) _ccl_offer -e ;;
        NIC,*) _ccl_offer_nics ;;
        [[:lower:]]*) _ccl_offer -W "$choice" ;;
        *) _ccl_offer_listed "$choice" ;;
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

# Takes a program and its words, of which the last is being typed.
_ccl_complete() {
    local program help argument='' owed=0 ended='' is_launcher=''
    local -A takes=()
    program=$(xargs printf %s <<<"$1" 2>/dev/null) # without its quoting
    help=$("${program/#\~\//$HOME/}" --help 2>/dev/null </dev/null) || return 0
    [[ $help == *'[--] PROGRAM'* ]] && is_launcher=yes
    _ccl_read_options "$help"

    while shift && (($# > 1)); do
        if ((owed)); then
            owed=$((owed - 1)) argument=
            [[ $1 == *=* ]] && owed=0 # NAME=VALUE is a whole pair
        elif [[ $1 == -- && ! $ended ]]; then
            ended=yes
        elif [[ $1 == -* && ! $ended ]]; then
            _ccl_find_argument "$1"
            case $argument in
            '' | '['*) ;;
            *' '*) owed=2 ;;
            *) owed=1 ;;
            esac
        elif [[ $is_launcher ]]; then # the rest is the program's
            case ${1##*/} in
            ccl-bench | ccl-info) _ccl_complete "$@" ;;
            *) _ccl_offer_paths -f ;;
            esac
            return
        fi
    done

    if ((owed)); then
        _ccl_offer_argument "$argument"
    elif [[ $1 == -*=* && ! $ended ]]; then
        _ccl_find_argument "${1%%=*}"
        _ccl_offer_argument "$argument"
    elif [[ $1 != -* && $is_launcher ]]; then
        _ccl_offer_argument COMMAND
    elif [[ $1 != -* && $help == *'[COLLECTIVE...]'* ]]; then
        _ccl_offer_listed Collectives
    else
        _ccl_offer_options
    fi
}

_ccl() {
    local current=$2 words=()
    COMPREPLY=()
    _ccl_join_words
    _ccl_complete "$1" "${words[@]}"
    return 0
}

complete -F _ccl cclrun ccl-info ccl-bench
