#include "base/settings.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/number.h"
#include "base/numlist.h"
#include "base/suggest.h"

const struct setting SETTINGS[SETTING_COUNT] = {
    [SETTING_WORKER_COUNT] = {"CCL_WORKER_COUNT", SETTING_IS_INTEGER, "1",
                              "Worker threads of each rank.", .max = LIMIT_WORKERS},
    [SETTING_WORKER_AFFINITY] = {"CCL_WORKER_AFFINITY", SETTING_IS_LIST, "auto",
                                 "The CPU of each worker of each rank on the host.",
                                 .max = LIMIT_CPU_NUMBER},
    [SETTING_WORKER_MEM_AFFINITY] = {"CCL_WORKER_MEM_AFFINITY", SETTING_IS_LIST, "auto",
                                     "The NUMA node of each worker of each rank on the host.",
                                     .max = LIMIT_CPU_NUMBER},
    [SETTING_WORKER_OFFLOAD] = {"CCL_WORKER_OFFLOAD", SETTING_IS_INTEGER, "1",
                                "With 0 there are no workers: queued work advances when the "
                                "caller waits.",
                                .max = 1},
    [SETTING_LOG_LEVEL] = {"CCL_LOG_LEVEL", SETTING_IS_CHOICE, "warn",
                           "How much libccl writes to stderr.",
                           .choices = "error|warn|info|debug|trace"},
    [SETTING_TIMEOUT] = {"CCL_TIMEOUT", SETTING_IS_SECONDS, "0",
                         "Seconds without progress after which a call fails. 0 is never."},
    [SETTING_WARN_AFTER] =
        {"CCL_WARN_AFTER", SETTING_IS_SECONDS, "60",
         "Seconds without progress after which a call logs, once, who is missing. 0 is never."},
    [SETTING_TRACE] = {"CCL_TRACE", SETTING_IS_TEXT, NULL,
                       "A directory in which the ranks write their calls as one Chrome trace."},
    [SETTING_KERNELS] = {"CCL_KERNELS", SETTING_IS_CHOICE, "auto",
                         "The instruction set of the reduction kernels. All give the same bits.",
                         .choices = "auto|portable|avx2|avx512"},
    [SETTING_TUNING] =
        {"CCL_TUNING", SETTING_IS_TEXT, NULL,
         "Overrides the choice of algorithms, as in allreduce:0-8K=oneshot,allgather=ring."},
    [SETTING_CUDA_IPC_BYTES] = {"CCL_CUDA_IPC_BYTES", SETTING_IS_INTEGER, "262144",
                                "The size from which ranks that share a GPU run a call on it. 0 is "
                                "never.",
                                .max = INT32_MAX},
    [SETTING_TORCH_BACKEND] =
        {"CCL_TORCH_BACKEND", SETTING_IS_CHOICE, "gloo",
         "What PyTorch runs where a script asks for Gloo, by name or by default.",
         .choices = "gloo|ccl"},
    [SETTING_ATL_TRANSPORT] = {"CCL_ATL_TRANSPORT", SETTING_IS_CHOICE, "ofi",
                               "Accepted for scripts written for oneCCL. It changes nothing.",
                               .choices = "ofi|mpi"},
    [SETTING_JOB_SECRET] =
        {"CCL_JOB_SECRET", SETTING_IS_SECRET, NULL,
         "What the hosts of a job know each other by, where no launcher tells them."},
    [SETTING_KVS_IFACE] = {"CCL_KVS_IFACE", SETTING_IS_TEXT, NULL,
                           "The network interface of our own TCP connections."},
    [SETTING_NICS] = {"CCL_NICS", SETTING_IS_TEXT, NULL,
                      "The NICs that ranks may use, with commas between them."},
    [SETTING_PORT_RANGE] = {"CCL_PORT_RANGE", SETTING_IS_RANGE, NULL,
                            "The ports on which our own TCP listeners may open.", .min = 1,
                            .max = UINT16_MAX},
    [SETTING_HOST_TIMEOUT] = {"CCL_HOST_TIMEOUT", SETTING_IS_SECONDS, "20",
                              "Seconds of silence after which a host counts as gone. 0 is never."},
    [SETTING_LOCAL_RANK] = {"CCL_LOCAL_RANK", SETTING_IS_INTEGER, NULL,
                            "This rank's number on its host. Set by cclrun.",
                            .max = LIMIT_LOCAL_RANKS - 1},
    [SETTING_LOCAL_SIZE] = {"CCL_LOCAL_SIZE", SETTING_IS_INTEGER, NULL,
                            "The number of ranks on this host. Set by cclrun.", .min = 1,
                            .max = LIMIT_LOCAL_RANKS},
    [SETTING_ROOT] = {"CCL_ROOT", SETTING_IS_TEXT, NULL,
                      "The root of the installation in use. Set by cclrun."},
};

int setting_choose(const char *choices, const char *text, long *index, struct error *error)
{
    const char *choice = choices;

    for (*index = 0; *choice; ++*index) {
        size_t length = strcspn(choice, "|");

        if (strlen(text) == length && strncasecmp(choice, text, length) == 0)
            return 0;
        choice += length + (choice[length] == '|');
    }
    return error_set(error, "'%.64s' is not one of %s", text, choices);
}

static int parse_list(long max, struct setting_value *value, struct error *error)
{
    struct numlist list;

    if (strcasecmp(value->text, "auto") == 0) {
        value->text = NULL;
        return 0;
    }
    if (numlist_parse(value->text, (int)max, &list, error) < 0)
        return -1;
    numlist_free(&list);
    return 0;
}

static int parse_range(const struct setting *setting, struct setting_value *value,
                       struct error *error)
{
    const char *dash = strchr(value->text, '-');
    char first[32];

    snprintf(first, sizeof first, "%.*s", (int)strcspn(value->text, "-"), value->text);
    if (number_parse(first, setting->min, setting->max, &value->number, error) < 0 ||
        number_parse(dash ? dash + 1 : value->text, value->number, setting->max, &value->last,
                     error) < 0)
        return error_set(error, "'%.64s' is not a range FIRST-LAST within %ld-%ld", value->text,
                         setting->min, setting->max);
    return 0;
}

static int parse(const struct setting *setting, struct setting_value *value, struct error *error)
{
    switch (setting->type) {
    case SETTING_IS_INTEGER:
        return number_parse(value->text, setting->min, setting->max, &value->number, error);
    case SETTING_IS_SECONDS:
        return number_parse_seconds(value->text, &value->seconds, error);
    case SETTING_IS_CHOICE:
        return setting_choose(setting->choices, value->text, &value->number, error);
    case SETTING_IS_LIST:
        return parse_list(setting->max, value, error);
    case SETTING_IS_RANGE:
        return parse_range(setting, value, error);
    case SETTING_IS_TEXT:
    case SETTING_IS_SECRET:
        break;
    }
    return 0;
}

int setting_parse(enum setting_id id, const char *text, struct setting_value *value,
                  struct error *error)
{
    const struct setting *setting = &SETTINGS[id];
    bool given = text && *text;

    *value = (struct setting_value){.given = given, .text = given ? text : setting->fallback};
    if (value->text && parse(setting, value, error) < 0)
        return error_prefix(error, "%s", setting->name);
    return 0;
}

int setting_read(enum setting_id id, struct setting_value *value, struct error *error)
{
    return setting_parse(id, getenv(SETTINGS[id].name), value, error);
}

int settings_read(struct setting_value values[SETTING_COUNT], struct error *error)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_read(id, &values[id], error) < 0)
            return -1;
    return 0;
}

void settings_find_typos(struct text_list *messages)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[64];
        struct spelling spelling = {.typed = name};
        struct error message;

        if (strncmp(*entry, "CCL_", 4) != 0)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        for (int id = 0; id < SETTING_COUNT; id++)
            suggest_candidate(&spelling, SETTINGS[id].name);
        if (spelling.distance > 2 || strcmp(name, spelling.nearest) == 0)
            continue;
        error_format(&message, "%s is not a setting; did you mean %s?", name, spelling.nearest);
        text_list_append(messages, message.text);
    }
}
