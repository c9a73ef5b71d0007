#include "wire/signature.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"

/* By their numbers in the API. */
static const char *const TYPES[] = {"int8",    "uint8",   "int32",   "uint32",   "int64", "uint64",
                                    "float16", "float32", "float64", "bfloat16", "?",     "?",
                                    "?",       "?",       "int16",   "uint16"};
static const char *const OPS[] = {"sum", "prod", "max", "min", "avg", "premultiplied sum"};

struct call_text signature_describe(struct signature signature, uint64_t sequence)
{
    unsigned kind = signature_kind(signature);
    unsigned type = signature.form >> 4 & 0xf;
    unsigned op = signature.form >> 8 & 0xf;
    struct call_text call = {"an unknown call", sizeof "an unknown call" - 1};
    char root[24] = "";

    if (kind >= CALL_KIND_COUNT || type >= ARRAY_LENGTH(TYPES) || op >= ARRAY_LENGTH(OPS))
        return call;

    const struct call_traits *traits = &CALL_TRAITS[kind];
    if (traits->from_root || traits->to_root)
        snprintf(root, sizeof root, ", root %u", signature.form >> 12);
    if (traits->is_p2p)
        snprintf(root, sizeof root, ", %s %u", kind == CALL_SEND ? "to" : "from",
                 signature.form >> 12);
    if (kind == CALL_RECV && signature.form >> 12 == UINT32_MAX >> 12)
        snprintf(root, sizeof root, ", from any rank");
    if (kind == CALL_INIT || kind == CALL_SHRINK)
        call.name_length = snprintf(call.text, sizeof call.text, "%s", traits->name);
    else if (sequence_is_tag(sequence))
        call.name_length = snprintf(call.text, sizeof call.text, "%s with tag %" PRId32,
                                    traits->name, (int32_t)sequence);
    else
        call.name_length =
            snprintf(call.text, sizeof call.text, "%s #%" PRIu64, traits->name, sequence);

    char *arguments = call.text + call.name_length;
    size_t room = sizeof call.text - (size_t)call.name_length;
    if (kind == CALL_ALLTOALLV)
        snprintf(arguments, room, " (%s)", TYPES[type]);
    else if (traits->has_data)
        snprintf(arguments, room, " (%" PRIu64 " x %s%s%s%s)", signature.count, TYPES[type],
                 traits->reduces ? ", " : "", traits->reduces ? OPS[op] : "", root);
    return call;
}

void signature_explain_mismatch(uint64_t sequence, struct claim one, struct claim other,
                                struct error *error)
{
    struct claim low = one.rank < other.rank ? one : other;
    struct claim high = one.rank < other.rank ? other : one;

    if (signature_kind(one.signature) == CALL_INIT) {
        error_format(error,
                     "settings: the ranks disagree: rank %d and rank %d differ in CCL_TUNING\n"
                     "give all ranks the same value",
                     low.rank, high.rank);
        return;
    }
    error_format(error,
                 "collectives: the ranks disagree: rank %d called %s, but rank %d called %s\n"
                 "every rank must make the same calls in the same order, with the same count, "
                 "type, operation and root",
                 low.rank, signature_describe(low.signature, sequence).text, high.rank,
                 signature_describe(high.signature, sequence).text);
}
