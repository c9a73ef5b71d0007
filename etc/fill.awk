# Usage: awk -f fill.awk variables.def TEMPLATE
#
# Prints the template with each @NAME@ replaced by that variable of the environment, and
# @VARIABLES@ by one call for each row of the table. The NAME of an #if there is a variable of the
# environment too, and does not nest.

BEGIN {
    # sh and Tcl write a call alike.
    call = ARGV[2] ~ /\.lua\.in$/ ? "_ccl_%s(\"%s\", \"%s\")" : "_ccl_%s %s \"%s\""
}

FNR == NR {
    if ($1 == "#if" || $1 == "#endif")
        is_left_out = $1 == "#if" && ENVIRON[$2] != 1
    if (!is_left_out && split($0, field, /[(,)] */) > 5 && field[1] == "VARIABLE") {
        gsub(/"/, "", field[5])
        path = (field[4] == "ROOT" ? "." : ENVIRON["ROOT_TO_" field[4]]) field[5]
        rows = rows (rows ? "\n" : "") sprintf(call, tolower(field[2]), field[3], path)
    }
    next
}

{
    while (match($0, /@[A-Z_]+@/)) {
        name = substr($0, RSTART + 1, RLENGTH - 2)
        printf "%s%s", substr($0, 1, RSTART - 1), name == "VARIABLES" ? rows : ENVIRON[name]
        $0 = substr($0, RSTART + RLENGTH)
    }
    print
}
