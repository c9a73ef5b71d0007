#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "base/rlimit.h"

PRINTF_LIKE(2, 0) static void vappend(struct error *error, const char *format, va_list arguments)
{
    int saved_errno = errno;
    size_t used = strlen(error->text);
    size_t room = sizeof error->text - used;

    if ((size_t)vsnprintf(error->text + used, room, format, arguments) >= room)
        memcpy(error->text + sizeof error->text - sizeof "...", "...", sizeof "...");
    errno = saved_errno;
}

void error_append(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vappend(error, format, arguments);
    va_end(arguments);
}

void error_vformat(struct error *error, const char *format, va_list arguments)
{
    error->text[0] = '\0';
    error->kind = ERROR_OTHER;
    error->is_located = false;
    vappend(error, format, arguments);
}

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_vformat(error, format, arguments);
    va_end(arguments);
}

void error_format_errno(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    error_vformat(error, format, arguments);
    va_end(arguments);
    error_append(error, ": %s%s", strerror(errno), rlimit_hint(errno).text);
}

void error_format_no_memory(struct error *error)
{
    error_format(error, "out of memory%s", rlimit_hint(ENOMEM).text);
}

void error_format_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;

    va_start(arguments, format);
    error_vformat(error, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", cause.text);
    error->kind = cause.kind;
}

void error_format_line(struct error *error, const char *format, ...)
{
    va_list arguments;

    error_append(error, "\n");
    va_start(arguments, format);
    vappend(error, format, arguments);
    va_end(arguments);
}

int error_escape(struct error *error)
{
    struct error raw = *error;

    error->text[0] = '\0';
    for (const unsigned char *byte = (const unsigned char *)raw.text; *byte; byte++)
        if ((*byte >= ' ' && *byte <= '~') || *byte == '\t')
            error_append(error, "%c", *byte);
        else
            error_append(error, "\\x%02x", *byte);
    return -1;
}

/* In one write, or the lines of several ranks would mix on their unbuffered stderr. */
void error_print(const struct error *error, const char *program, FILE *stream)
{
    char lines[PIPE_BUF] = "";
    FILE *memory = fmemopen(lines, sizeof lines - 1, "w");

    escape_print_lines(error->text, program, memory ?: stream);
    if (memory) {
        fclose(memory);
        fputs(lines, stream);
    }
}

void error_locate(struct error *error, int rank)
{
    struct utsname host = {0};

    if (error->is_located)
        return;
    uname(&host);
    if (rank < 0)
        error_format_prefix(error, "%s", host.nodename);
    else
        error_format_prefix(error, "rank %d on %s", rank, host.nodename);
    error->is_located = rank >= 0;
}
