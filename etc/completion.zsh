#compdef cclrun ccl-info ccl-bench
# Completion in zsh. It reads the --help of the very program that is being typed, so it knows no
# option of its own and cannot fall behind.

local help line form meaning name choice action suffix
local -a specs names actions match mbegin mend

help=$(${(Q)~words[1]} --help 2>/dev/null </dev/null) || return 1

# A long option has its meaning on the next line.
for line in ${(M)${(f)${help//$'\n' (#c7,)/  }}:# (#c2,6)-*}; do
    line=${line## #}
    form=${line%%  *}
    meaning=${${${line#"$form"}## #}//(#b)([][:\\])/\\$match[1]}
    names=() actions=()
    while [[ $form == (#b)(-[[:alnum:]-]##)(,|)( |)(*) ]]; do
        names+=($match[1])
        form=$match[4]
    done

    # In an argument's name, words in lower case are choices, and those in capitals are kinds.
    for choice in ${(s:|:)form}; do
        case $choice in
        FILE | PATH | PROGRAM) actions+=('files:file:_files') ;;
        DIR) actions+=('directories:folder:_files -/') ;;
        COMMAND) actions+=('commands:command:_command_names -e') ;;
        NAME?*VALUE*) actions+=('parameters:variable:_parameters -g "*export*"') ;;
        [[:lower:]]*) actions+=("choices:choice:($choice)") ;;
        esac
    done
    action=' '
    (($#actions)) && action="{_alternative ${${(j: :)${(@qq)actions}}//:/\\:}}"

    for name in $names; do
        suffix=${${(M)name:#--*}:+=}
        case $form in
        '') specs+=("${name}[$meaning]") ;;
        \[=*) specs+=("${name}=-[$meaning]::${form//:/\\:}: ") ;;
        \[*) specs+=("${name}${suffix}[$meaning]::${form//:/\\:}: ") ;;
        *' '*) specs+=("*${name}[$meaning]:${form% *}:$action:${form#* }: ") ;;
        *) specs+=("*${name}${suffix}[$meaning]:${form//:/\\:}:$action") ;;
        esac
    done
done

if [[ $help == *'[--] PROGRAM'* ]]; then
    specs+=('(-)1:program:_command_names -e' '*::arguments:_normal')
elif [[ $help == (#b)*Collectives:([^:]#)$'\n'[[:upper:]]* ]]; then
    specs+=("*:collective:(${(j: :)${=match[1]//,/ }})")
fi
_arguments -S : $specs
