#include "wire/pmi1_line.h"

#include "base/array.h"
#include "support/random.h"
#include "support/suite.h"

static struct pmi1_line line;
static struct error error;

static ssize_t parse(const char *text)
{
    return pmi1_line_parse(text, strlen(text), &line, &error);
}

START_TEST(values_may_hold_signs_and_spaces)
{
    ck_assert_int_eq(parse(" cmd=put  key= value=a=b  c \nnext"), 29);
    ck_assert_int_eq(line.field_count, 3);
    ck_assert_pstr_eq(pmi1_line_get(&line, "cmd"), "put");
    ck_assert_pstr_eq(pmi1_line_get(&line, "key"), "");
    ck_assert_pstr_eq(pmi1_line_get(&line, "value"), "a=b  c");
    ck_assert_ptr_null(pmi1_line_get(&line, "a"));

    ck_assert_int_gt(parse("cmd=abort message=failed with rank=3\n"), 0);
    ck_assert_pstr_eq(pmi1_line_get(&line, "message"), "failed with rank=3");
}
END_TEST

START_TEST(junk_is_refused)
{
    static const char *const cases[] = {
        "\n",
        "  \n",
        "hello cmd=init\n",
        "=1\n",
        "a= b= c= d= e= f= g= h= i= j= k= l= m= n= o= p= q=\n",
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        ck_assert_int_eq(parse(cases[i]), -1);
    ck_assert_int_eq(pmi1_line_parse("a=\0\n", 4, &line, &error), -1);
    assert_contains(error.text, "null byte");
}
END_TEST

START_TEST(a_long_line_is_refused_before_its_end)
{
    char text[PMI1_MAX_LINE + 1] = "a=";

    memset(text + 2, 'x', PMI1_MAX_LINE - 3);
    ck_assert_int_eq(parse(text), 0);
    text[PMI1_MAX_LINE - 1] = '\n';
    ck_assert_int_eq(parse(text), PMI1_MAX_LINE);
    text[PMI1_MAX_LINE - 1] = 'x';
    ck_assert_int_eq(parse(text), -1);
    assert_contains(error.text, "longer than 4096 bytes");
}
END_TEST

static void random_value(uint64_t *seed, char *value, size_t capacity)
{
    size_t length = random_below(seed, capacity);

    for (size_t i = 0; i < length; i++) {
        char byte = (char)(1 + random_below(seed, 255));

        value[i] = (char)(byte == ' ' || byte == '\n' ? '=' : byte);
    }
    value[length] = '\0';
}

START_TEST(random_fields_come_back_once_the_line_is_whole)
{
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;
        char values[PMI1_MAX_FIELDS][200];
        char text[PMI1_MAX_LINE];
        int count = 1 + (int)random_below(&seed, PMI1_MAX_FIELDS);
        int length = 0;

        for (int i = 0; i < count; i++) {
            random_value(&seed, values[i], sizeof values[i]);
            length += sprintf(text + length, "%*s%c=%s%c", (int)random_below(&seed, 3), "", 'a' + i,
                              values[i], i < count - 1 ? ' ' : '\n');
        }
        size_t cut = random_below(&seed, (uint64_t)length);
        ck_assert_int_eq(pmi1_line_parse(text, cut, &line, &error), 0);
        ck_assert_int_eq(parse(text), length);
        ck_assert_int_eq(line.field_count, count);
        for (int i = 0; i < count; i++)
            ck_assert_pstr_eq(pmi1_line_get(&line, (char[]){(char)('a' + i), '\0'}), values[i]);
    }
}
END_TEST

SUITE(pmi1_line, values_may_hold_signs_and_spaces, junk_is_refused,
      a_long_line_is_refused_before_its_end, random_fields_come_back_once_the_line_is_whole)
