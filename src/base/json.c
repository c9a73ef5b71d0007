#include "base/json.h"

#include <inttypes.h>

/* The length of the UTF-8 character at `text`, or 0 if it is malformed (RFC 3629). */
static int character_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;

    int length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    int low = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
    int high = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;

    if (text[1] < low || text[1] > high)
        return 0;
    for (int i = 2; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static void write_quoted(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int length = character_length(next);

        if (length == 0)
            fputs("\\ufffd", stream);
        else if (*next == '"' || *next == '\\')
            fprintf(stream, "\\%c", *next);
        else if (*next < ' ' || *next == 0x7f)
            fprintf(stream, "\\u%04x", *next);
        else
            fwrite(next, 1, (size_t)length, stream);
        next += length ? length : 1;
    }
    fputc('"', stream);
}

/* An object inside an array gets a line of its own, which keeps long output readable. */
static void begin_value(struct json *json, const char *key, bool own_line)
{
    if (json->after_value)
        fputs(own_line ? "," : ", ", json->stream);
    if (own_line)
        fprintf(json->stream, "\n%*s", json->depth, "");
    if (key) {
        write_quoted(json->stream, key);
        fputs(": ", json->stream);
    }
    json->after_value = true;
}

static void open_container(struct json *json, const char *key, char bracket)
{
    begin_value(json, key, bracket == '{' && !key && json->depth > 0);
    fputc(bracket, json->stream);
    json->depth++;
    json->after_value = false;
}

static void close_container(struct json *json, char bracket)
{
    fputc(bracket, json->stream);
    json->after_value = true;
    if (--json->depth == 0)
        fputc('\n', json->stream);
}

void json_begin_object(struct json *json, const char *key)
{
    open_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key, false);
    if (value)
        write_quoted(json->stream, value);
    else
        fputs("null", json->stream);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key, false);
    fprintf(json->stream, "%" PRId64, value);
}

void json_decimal(struct json *json, const char *key, double value)
{
    double size = value < 0 ? -value : value;

    if (!__builtin_isfinite(value)) {
        json_null(json, key);
        return;
    }
    begin_value(json, key, false);
    if (size >= 1e15) {
        fprintf(json->stream, "%.0f", value);
        return;
    }
    int64_t thousandths = (int64_t)(size * 1000 + 0.5);
    fprintf(json->stream, "%s%" PRId64 ".%03d", value < 0 ? "-" : "", thousandths / 1000,
            (int)(thousandths % 1000));
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key, false);
    fputs(value ? "true" : "false", json->stream);
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}
