#include "wire/codec.h"

#include "support/suite.h"

enum {
    VERSION = 3,
    TYPE = 0x0102,
};

static struct error error;

START_TEST(the_bytes_on_the_wire_are_fixed)
{
    static const char expected[] = "\x0a\0\0\0\x03\0\x02\x01"
                                   "\xfe\xff\xff\xff\x02\0\0\0hi";
    struct buffer output = {0};
    struct codec codec = codec_begin_write(&output);
    const char *text = "hi";

    codec_int(&codec, &(int){-2}, -5, 5);
    codec_text(&codec, &text);
    ck_assert_int_eq(codec_end_write(&codec, VERSION, TYPE, &error), 0);
    ck_assert_uint_eq(output.bytes, sizeof expected - 1);
    ck_assert_mem_eq(output.data, expected, output.bytes);
    buffer_free(&output);
}
END_TEST

START_TEST(a_frame_is_awaited_until_it_is_whole)
{
    static const char data[] = "\x02\0\0\0\x03\0\x02\x01"
                               "abNEXT";
    struct frame frame;

    for (size_t bytes = 0; bytes < 10; bytes++)
        ck_assert_int_eq(frame_parse(data, bytes, VERSION, &frame, &error), 0);
    ck_assert_int_eq(frame_parse(data, sizeof data, VERSION, &frame, &error), 10);
    ck_assert_int_eq(frame.type, TYPE);
    ck_assert_uint_eq(frame.bytes, 2);
    ck_assert_mem_eq(frame.payload, "ab", 2);
}
END_TEST

START_TEST(a_bad_header_is_refused_without_its_payload)
{
    char header[FRAME_HEADER_BYTES];
    struct frame frame;

    frame_write_header(header, VERSION + 1, TYPE, 100);
    ck_assert_int_eq(frame_parse(header, sizeof header, VERSION, &frame, &error), -1);
    assert_contains(error.text, "version 4 of the protocol, not 3");
    frame_write_header(header, VERSION, TYPE, FRAME_MAX_PAYLOAD + 1);
    ck_assert_int_eq(frame_parse(header, sizeof header, VERSION, &frame, &error), -1);
    assert_contains(error.text, "past the limit");
}
END_TEST

START_TEST(a_failed_write_leaves_the_buffer_as_it_was)
{
    struct buffer output = {0};

    ck_assert_int_eq(buffer_append(&output, "old", 3), 0);

    struct codec codec = codec_begin_write(&output);
    codec_int(&codec, &(int){6}, 0, 5);
    ck_assert_int_eq(codec_end_write(&codec, VERSION, TYPE, &error), -1);
    ck_assert_uint_eq(output.bytes, 3);
    buffer_free(&output);
}
END_TEST

START_TEST(malformed_lists_are_refused)
{
    static const struct {
        const char *payload;
        size_t bytes;
        const char *fault;
    } cases[] = {
        {"\x01\0", 2, "cut short"},
        {"\xff\xff\xff\x7f", 4, "cut short"},
        {"\xff\xff\xff\xff", 4, "out of range"},
        {"\x01\0\0\0\x05\0\0\0xy", 10, "cut short"},
        {"\x01\0\0\0\x02\0\0\0x\0", 10, "null byte"},
        {"\0\0\0\0x", 5, "longer than its fields"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct codec codec =
            codec_begin_read(&(struct frame){TYPE, cases[i].payload, cases[i].bytes});
        struct codec_storage *storage;
        const char *const *texts;

        codec_texts(&codec, &texts);
        ck_assert_int_eq(codec_end_read(&codec, &storage, &error), -1);
        assert_contains(error.text, cases[i].fault);
    }
}
END_TEST

SUITE(codec, the_bytes_on_the_wire_are_fixed, a_frame_is_awaited_until_it_is_whole,
      a_bad_header_is_refused_without_its_payload, a_failed_write_leaves_the_buffer_as_it_was,
      malformed_lists_are_refused)
