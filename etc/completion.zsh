#compdef cclrun ccl-info ccl-bench
# Completion in zsh. It reads the --help of the very program that is being typed, so it knows no
# option of its own and cannot fall behind.

local help line form meaning name choice action suffix
local -a specs names actions match mbegin mend
local -A takes lists spelt
local -i i=2 owed

help=$(${(Q)~words[1]} --help 2>/dev/null </dev/null) || return 1

for line in ${(M)${(f)help}:#[[:alpha:]]##:*}; do
    lists[${(U)line%%:*}]="_sequence compadd - ${${line#*:}//,/}"
done
names=($HWLOC_FSROOT/sys/class/{infiniband,cxi}/*(N:t))
choice=NIC,...
lists[$choice]="_sequence compadd - ${(j: :)${(@q)names}}"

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

    # In an argument's name, words in lower case are choices, and those in capitals are kinds or
    # the titles of lists.
    for choice in ${(s:|:)form}; do
        case $choice in
        FILE | PATH | PROGRAM) actions+=('files:file:_files') ;;
        DIR) actions+=('directories:directory:_files -/') ;;
        COMMAND) actions+=('commands:command:_command_names -e') ;;
        NAME?*VALUE*) actions+=('parameters:variable:_parameters -g "*export*"') ;;
        [[:lower:]]*) actions+=("choices:choice:($choice)") ;;
        *) ((${+lists[$choice]})) && actions+=("choices:choice:$lists[$choice]") ;;
        esac
    done
    action=' '
    (($#actions)) && action="{_alternative ${${(j: :)${(@qq)actions}}//:/\\:}}"

    for name in $names; do
        takes[$name]=$form
        spelt[$name]=$name
        [[ $name == -? ]] || spelt+=(-${name##-##} $name --${name##-##} $name)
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

if [[ $help != *'[--] PROGRAM'* ]]; then
    ((${+lists[COLLECTIVES]})) && specs+=("*:collective:$lists[COLLECTIVES]")
    _arguments -S : $specs
    return
fi

# cclrun takes one dash for two, two for one, and _ for -. _arguments would take such a word for the
# program, so it is shown the help's spelling, and no finished option that the help lacks (-n4).
while ((i < CURRENT)) && [[ $words[i] == -* && $words[i] != -- ]]; do
    name=$spelt[${words[i]//_/-}]
    form=$takes[$name]
    case $form in
    '' | \[*) owed=0 ;;
    *' '*) owed=2 ;;
    *) owed=1 ;;
    esac
    if [[ -z $name ]]; then
        words[i]=() CURRENT=$((CURRENT - 1))
    elif ((owed == 2 && i + 1 < CURRENT)) && [[ $words[i+1] == *=* ]]; then # a whole pair
        words[i,i+1]=() CURRENT=$((CURRENT - 2))
    else
        words[i]=$name i+=1+owed
    fi
done
if ((i == CURRENT)) && [[ $PREFIX == -*=* ]] && name=$spelt[${${PREFIX%%=*}//_/-}] &&
    [[ -n $takes[$name] ]]; then
    compset -P 1 '*='
    words[i]=($name "${words[i]#*=}") CURRENT=$((CURRENT + 1))
fi

names=()
((i == CURRENT)) && [[ $PREFIX == -* ]] && names=(${(k)spelt})
_arguments -S : $specs '(-)1:program:_command_names -e' '*::arguments:_normal' || compadd -a names
