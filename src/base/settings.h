/* The CCL_* variables. This is their only reader, and its table their only description. */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text_list.h"

enum setting_id {
    SETTING_WORKER_COUNT,
    SETTING_WORKER_AFFINITY,
    SETTING_WORKER_MEM_AFFINITY,
    SETTING_WORKER_OFFLOAD,
    SETTING_LOG_LEVEL,
    SETTING_TIMEOUT,
    SETTING_WARN_AFTER,
    SETTING_TRACE,
    SETTING_KERNELS,
    SETTING_TUNING,
    SETTING_CUDA_IPC_BYTES,
    SETTING_TORCH_BACKEND,
    SETTING_ATL_TRANSPORT,
    SETTING_JOB_SECRET,
    SETTING_KVS_IFACE,
    SETTING_NICS,
    SETTING_PORT_RANGE,
    SETTING_HOST_TIMEOUT,
    SETTING_LOCAL_RANK,
    SETTING_LOCAL_SIZE,
    SETTING_ROOT,
    SETTING_COUNT,
};

enum setting_type {
    SETTING_IS_INTEGER,
    SETTING_IS_SECONDS,
    SETTING_IS_CHOICE,
    SETTING_IS_LIST,  /* "auto", or a number list */
    SETTING_IS_RANGE, /* FIRST-LAST, or one number */
    SETTING_IS_TEXT,
    SETTING_IS_SECRET, /* text that is never shown */
};

struct setting {
    const char *name;
    enum setting_type type;
    const char *fallback; /* the default, as a user would write it; NULL if there is none */
    const char *meaning;
    long min, max;       /* of an integer, a range, or a list's entries */
    const char *choices; /* separated by '|' */
};

extern const struct setting SETTINGS[SETTING_COUNT];

struct setting_value {
    bool given;       /* in the environment, and not empty */
    const char *text; /* in the environment or the table; NULL for a list that is "auto" */
    long number;      /* an integer, or the index of a choice, or the first of a range */
    long last;        /* of a range */
    double seconds;
};

/* Reads and checks one variable. The error names it. */
int setting_read(enum setting_id id, struct setting_value *value, struct error *error);

/* The same for a value from another environment than ours; NULL means that it is not set. */
int setting_parse(enum setting_id id, const char *text, struct setting_value *value,
                  struct error *error);

/* Reads and checks them all. */
int settings_read(struct setting_value values[SETTING_COUNT], struct error *error);

/* Finds `text` among choices that are separated by '|', in any case. */
int setting_choose(const char *choices, const char *text, long *index, struct error *error);

/* Appends a warning for each CCL_* variable that is not known but is close to one that is. */
void settings_find_typos(struct text_list *messages);

#endif
