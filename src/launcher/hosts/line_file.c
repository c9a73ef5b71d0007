#include "launcher/hosts/line_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    LIMIT_MIB = 16,
    SHOWN_BYTES = 80,
};

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
static const char NO_BREAK_SPACE[] = "\xc2\xa0";

int line_file_parse(const char *path, char *text, line_parser *parse, void *context,
                    struct error *error)
{
    for (int number = 1; *text; number++) {
        /* Concatenated files have a byte order mark at the start of each. */
        if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            text += strlen(BYTE_ORDER_MARK);

        char *line = text;
        size_t length = strcspn(line, "\r\n");
        char shown[SHOWN_BYTES + 1];

        text += length + (line[length] != '\0') + (strncmp(line + length, "\r\n", 2) == 0);
        line[length] = '\0';
        *(char *)mempcpy(shown, line, MIN(length, SHOWN_BYTES)) = '\0';
        line[strcspn(line, "#")] = '\0';
        for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
            memset(space, ' ', strlen(NO_BREAK_SPACE));
        if (line[strspn(line, LINE_FILE_BLANKS)] && parse(context, line, error) < 0) {
            error_format_prefix(error, "'%s'", shown);
            error_escape(error);
            return error_prefix(error, "%.512s:%d", path, number);
        }
    }
    return 0;
}

char *line_file_read(const char *kind, const char *path, struct error *error)
{
    size_t capacity = ((size_t)LIMIT_MIB << 20) + 1;
    char *text = calloc(capacity + 1, 1);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t length = file ? fread(text, 1, capacity, file) : 0;
    int result = 0;

    if (!file || ferror(file))
        result = error_errno(error, "cannot read the %s %.512s", kind, path);
    else if (length == capacity)
        result = error_set(error, "the %s %.512s is larger than the limit of %d MiB", kind, path,
                           LIMIT_MIB);
    else if (strlen(text) < length)
        result = error_set(error, "the %s %.512s is not plain text; save it as UTF-8", kind, path);
    if (file)
        fclose(file);
    if (result == 0)
        return text;
    free(text);
    return NULL;
}
