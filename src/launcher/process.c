#include "launcher/process.h"

#include <stdio.h>
#include <string.h>

char process_state(pid_t pid)
{
    char path[32];
    char text[128] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    /* "PID (NAME) STATE ...", where the name may hold anything. */
    const char *name_end = strrchr(text, ')');
    if (!name_end || !name_end[1])
        return 0;
    return name_end[2];
}
