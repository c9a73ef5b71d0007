#include "info/text.h"

#include <stdint.h>
#include <string.h>

#include "base/array.h"

static bool is_continuation(unsigned char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* UTF-8 writes the controls from U+0080 to U+009F as 0xc2 and the same byte. */
static bool is_control(const unsigned char *text, size_t at)
{
    return text[at] < ' ' || text[at] == 0x7f ||
           (text[at] == 0xc2 && (text[at + 1] & 0xe0) == 0x80) ||
           (at > 0 && text[at - 1] == 0xc2 && (text[at] & 0xe0) == 0x80);
}

int text_print(const char *text, size_t limit, FILE *stream)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t at = 0;
    int length = 0;

    for (; bytes[at] && (at < limit || is_continuation(bytes[at])); at++) {
        length += is_control(bytes, at) ? 4 : !is_continuation(bytes[at]);
        if (stream)
            fprintf(stream, is_control(bytes, at) ? "\\x%02x" : "%c", bytes[at]);
    }
    if (bytes[at] && stream)
        fputs("...", stream);
    return length + (bytes[at] ? 3 : 0);
}

void text_print_reason(const struct error *reason, bool with_remedies, FILE *stream)
{
    struct error copy = *reason;
    char *rest = copy.text;

    text_print(strsep(&rest, "\n"), SIZE_MAX, stream);
    while (with_remedies && rest) {
        fputs("\n    ", stream);
        text_print(strsep(&rest, "\n"), SIZE_MAX, stream);
    }
    fputc('\n', stream);
}

void text_print_wrapped(const char *text, int indent, FILE *stream)
{
    size_t room = (size_t)(TEXT_WIDTH - indent);

    while (*text) {
        size_t length = strlen(text);
        const char *blank = length > room ? memrchr(text, ' ', room + 1) : NULL;

        if (blank)
            length = (size_t)(blank - text);
        fprintf(stream, "%*s%.*s\n", indent, "", (int)length, text);
        text += length + (blank != NULL);
    }
}

void columns_add(struct columns *columns, const char *format, ...)
{
    int *width = &columns->widths[columns->cell_count % columns->count];
    char cell[256];
    va_list arguments;

    va_start(arguments, format);
    if (vsnprintf(cell, sizeof cell, format, arguments) <= 0)
        snprintf(cell, sizeof cell, "-");
    va_end(arguments);

    int length = text_print(cell, SIZE_MAX, NULL);

    *width = MAX(*width, length);
    if (buffer_append(&columns->cells, cell, strlen(cell) + 1) == 0)
        columns->cell_count++;
}

void columns_add_number(struct columns *columns, int number)
{
    if (number < 0)
        columns_add(columns, "-");
    else
        columns_add(columns, "%d", number);
}

void columns_print(struct columns *columns, FILE *stream)
{
    const char *cell = columns->cells.data;

    for (int i = 0; i < columns->cell_count; i++, cell += strlen(cell) + 1) {
        int column = i % columns->count;

        fputs("  ", stream);

        int length = text_print(cell, SIZE_MAX, stream);

        if (column == columns->count - 1)
            fputc('\n', stream);
        else
            fprintf(stream, "%*s", columns->widths[column] - length, "");
    }
    buffer_free(&columns->cells);
}
