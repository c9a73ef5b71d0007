# shellcheck shell=bash
# How scripts/check and scripts/lint record a result: as a line of TAP in the file $results, which
# scripts/tally reads.

: "${results:?}"

passed() {
    echo "ok - $1" >>"$results"
}

failed() {
    echo "not ok - $1" >>"$results"
}

# skipped NAME REASON
skipped() {
    echo "ok - $1 # SKIP $2" >>"$results"
}
