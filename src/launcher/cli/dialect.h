/* Other launchers' options. Each is a row that translates it into words of our own options, or
 * refuses it by name. Nothing outside this directory knows them. */
#ifndef LAUNCHER_CLI_DIALECT_H
#define LAUNCHER_CLI_DIALECT_H

#include "base/option_parser.h"
#include "launcher/cli/options.h"

/* What a row's `store` gets in place of the options. */
struct translation {
    const struct options *options; /* as far as they have been parsed */
    const char *const *environment;
    const struct text_list *typed; /* the options on the line, by their first names */
    struct text_list words;
    bool is_ours; /* the name is ours too, and so is this argument: nothing is translated */
};

extern const struct option_table DIALECT_OPTIONS;

#define OPEN_MPI "Open MPI"
#define HYDRA "Hydra"
#define INTEL_MPI "Intel MPI"
#define PALS "PALS"
#define SRUN "srun"
#define TORCHRUN "torchrun"

/* For the rows. */
#define MEANS(whose, words) MEANS_BY(whose, translate_by_template, words)
#define MEANS_BY(whose, function, words) \
    .owner = (whose), .store = (function), .translation = (words)
option_store translate_by_template;

/* These take the first names of the options on the line; from `first` on they are one program's. */
int dialect_check_shared_words(const struct text_list *typed, size_t first, struct error *error);
bool dialect_is_torchruns(const struct text_list *typed);

/* Adds the words between the template's spaces, with `argument` in place of "%s". Returns 0. */
int translation_add(struct translation *translation, const char *template, const char *argument);

/* A variable as the ranks would inherit it. NULL if it is unset or empty. */
const char *translation_variable(const struct translation *translation, const char *name);

#endif
