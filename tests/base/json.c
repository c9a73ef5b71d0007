#include "base/json.h"

#include <math.h>

#include "support/suite.h"

static char written[512];

static struct json begin(void)
{
    return (struct json){.stream = fmemopen(written, sizeof written, "w")};
}

START_TEST(members_are_separated_and_nested)
{
    struct json json = begin();

    json_begin_object(&json, NULL);
    json_integer(&json, "n", -2);
    json_begin_array(&json, "a");
    json_decimal(&json, NULL, -1.0626);
    json_decimal(&json, NULL, NAN);
    json_bool(&json, NULL, true);
    json_end_array(&json);
    json_end_object(&json);
    fclose(json.stream);
    ck_assert_str_eq(written, "{\"n\": -2, \"a\": [-1.063, null, true]}\n");
}
END_TEST

START_TEST(any_bytes_stay_inside_their_string)
{
    struct json json = begin();

    json_string(&json, NULL, "\"\\\n\xc3\xa9\xff\xed\xa0\x80\xe2\x82");
    fclose(json.stream);
    ck_assert_str_eq(written,
                     "\"\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\"");
}
END_TEST

SUITE(json, members_are_separated_and_nested, any_bytes_stay_inside_their_string)
