/* An error: a message for people, and a kind for code. The function that knows the cause writes
 * it; the top level prints it, once. Code never inspects the message.
 *
 * A function that can fail takes a `struct error *` last, and returns -1 (or NULL) after filling
 * it. The first line of the text is the cause, and any further line a remedy. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

/* Only causes that some caller treats differently have a kind. */
enum error_kind {
    ERROR_OTHER,
    ERROR_NOT_BUILT,         /* the feature was left out when ccl was configured */
    ERROR_NOT_INSTALLED,     /* the dynamic loader finds no file for the library */
    ERROR_NO_GPU,            /* the driver answers as it does on a host without a GPU */
    ERROR_GPU_OUT_OF_MEMORY, /* the driver could not allocate device or pinned memory */
    ERROR_GPU_CAPTURING,     /* the stream is being captured into a graph */
};

struct error {
    char text[1024];
    enum error_kind kind; /* a new message resets it, so set it afterwards; additions keep it */
    bool is_located; /* the text begins with the rank that it comes from; a prefix resets this */
};

/* Text that does not fit is truncated and ends in "...". All keep errno. */
void error_vformat(struct error *error, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_line(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_format_no_memory(struct error *error);

/* Each has the value -1, for `return error_set(...)`, in a form that the compiler can see. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
/* The text, then ": " and strerror(errno), with any limit that may be the cause. */
#define error_errno(...) (error_format_errno(__VA_ARGS__), error_result())
/* Puts the text and ": " before what the error already says. */
#define error_prefix(...) (error_format_prefix(__VA_ARGS__), error_result())
/* Adds a line. */
#define error_remedy(...) (error_format_line(__VA_ARGS__), error_result())
#define error_no_memory(error) (error_format_no_memory(error), error_result())

static inline int error_result(void)
{
    return -1;
}

/* Puts "rank R on HOST" before the text, or "HOST" alone if the rank is -1. A cause that has
 * come from another rank keeps that rank's name instead. */
void error_locate(struct error *error, int rank);

/* For an error that quotes input which should have been ASCII: writes each byte that a terminal
 * might hide or obey as \xNN. Returns -1. */
int error_escape(struct error *error);

/* Writes each line as "PROGRAM: line", with control characters as \xNN. */
void error_print(const struct error *error, const char *program, FILE *stream);

#endif
