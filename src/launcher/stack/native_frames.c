#include "launcher/stack/native_frames.h"

#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text_list.h"
#include "runtime/env/program.h"

#define MOST_FRAMES "128"

/* In each pattern the first group is the function, and the last its place. */
static const struct debugger {
    const char *arguments[16]; /* the pid follows */
    const char *frame;
    const char *source; /* of a line that gives the place of the frame before it; or NULL */
} DEBUGGERS[] = {
    {{"eu-stack", "-1", "-m", "-s", "-n", MOST_FRAMES, "-p"},
     "^#[0-9]+ +0x[0-9a-f]+ ?(.*) - (.*)$",
     "^ +()([^:]+:[0-9]+)"},
    {{"gdb", "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set print address off", "-iex",
      "set print frame-arguments presence", "-ex", ("backtrace " MOST_FRAMES), "-p"},
     "^#[0-9]+ +(.*) \\(\\.*\\)( at | from |)(.*)$"},
};

static FILE *start(const struct debugger *debugger, const char *program, pid_t pid)
{
    const char *arguments[ARRAY_LENGTH(debugger->arguments) + 2] = {0};
    char number[16];
    size_t count = 0;
    int ends[2];

    for (; debugger->arguments[count]; count++)
        arguments[count] = debugger->arguments[count];
    snprintf(number, sizeof number, "%d", pid);
    arguments[count] = number;
    if (pipe(ends) < 0)
        return NULL;
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setenv("LC_ALL", "C", 1);
        execv(program, (char *const *)arguments);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

/* Cuts up the line. A place loses its directory. */
static bool match(const char *pattern, char *line, const char **function, const char **place)
{
    regmatch_t groups[4];
    regex_t regex;

    if (!pattern || regcomp(&regex, pattern, REG_EXTENDED) != 0)
        return false;

    const regmatch_t *last = &groups[regex.re_nsub];
    bool matches = regexec(&regex, line, ARRAY_LENGTH(groups), groups, 0) == 0;
    regfree(&regex);
    if (!matches)
        return false;
    line[last->rm_eo] = '\0';
    *place = basename(line + last->rm_so);
    if (groups[1].rm_eo < last->rm_so)
        line[groups[1].rm_eo] = '\0';
    *function = groups[1].rm_eo > groups[1].rm_so ? line + groups[1].rm_so : "??";
    return true;
}

static bool is_library_call(const char *function)
{
    static const char *const PREFIXES[] = {"MPI_", "PMPI_", "oneccl", "ccl"};

    for (size_t i = 0; i < ARRAY_LENGTH(PREFIXES); i++) {
        size_t length = strlen(PREFIXES[i]);

        if (strncmp(function, PREFIXES[i], length) == 0 && function[length] >= 'A' &&
            function[length] <= 'Z')
            return true;
    }
    return false;
}

/* `fault` gets the first line that speaks of one. */
static void read_frames(const struct debugger *debugger, FILE *output, struct text_list *functions,
                        struct text_list *places, struct error *fault)
{
    const char *function, *place;
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, output) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (match(debugger->frame, line, &function, &place)) {
            text_list_append(functions, function);
            text_list_append(places, place);
        } else if (places->count > 0 && match(debugger->source, line, &function, &place)) {
            free(places->entries[places->count - 1]);
            places->entries[places->count - 1] = strdup(place);
        } else if (!*fault->text || strstr(line, "not permitted")) {
            error_format(fault, "%s", line);
        }
    }
    free(line);
}

static void print_frames(const struct text_list *functions, const struct text_list *places,
                         int most, const char *indent, FILE *stream)
{
    size_t first = 0, end = MIN(functions->count, places->count);

    for (size_t i = 0; i < end; i++) {
        first = is_library_call(functions->entries[i]) ? i : first;
        end = strcmp(functions->entries[i], "main") == 0 ? i + 1 : end;
    }
    for (size_t i = first; i < MIN(end, first + (size_t)most); i++) {
        const char *function = functions->entries[i], *place = places->entries[i] ?: "";
        int length = (int)MIN(strcspn(function, "@"), 160); /* without a symbol's version */

        fprintf(stream, "%s%.*s%s%.80s%s\n", indent, length, function, *place ? " (" : "", place,
                *place ? ")" : "");
    }
    if (end > first + (size_t)most)
        fprintf(stream, "%s...\n", indent);
}

static void run(const struct debugger *debugger, const char *program, pid_t pid, int most,
                const char *indent, FILE *stream)
{
    struct text_list functions = {0}, places = {0};
    struct error fault = {""};
    FILE *output = start(debugger, program, pid);

    if (output) {
        read_frames(debugger, output, &functions, &places, &fault);
        fclose(output);
        wait(NULL);
    }
    print_frames(&functions, &places, most, indent, stream);
    if (functions.count == 0 && strstr(fault.text, "not permitted"))
        fprintf(stream,
                "%sno native frames: %s may not attach; another debugger may have, or see "
                "kernel.yama.ptrace_scope\n",
                indent, *debugger->arguments);
    else if (functions.count == 0)
        fprintf(stream, "%sno native frames: %s has failed: %.200s\n", indent, *debugger->arguments,
                fault.text);
    text_list_free(&functions);
    text_list_free(&places);
}

void native_frames_print(pid_t pid, int most, const char *indent, FILE *stream)
{
    char program[PATH_MAX];

    for (size_t i = 0; i < ARRAY_LENGTH(DEBUGGERS); i++)
        if (program_locate(*DEBUGGERS[i].arguments, getenv("PATH"), NULL, program) == 0) {
            run(&DEBUGGERS[i], program, pid, most, indent, stream);
            return;
        }
    fprintf(stream, "%sno native frames: install elfutils (eu-stack) or gdb on the rank's host\n",
            indent);
}
