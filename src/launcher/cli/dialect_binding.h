/* Translates other launchers' words for mapping and binding. Each function is the `store` of a row
 * in dialect.c or dialect_variables.c. */
#ifndef LAUNCHER_CLI_DIALECT_BINDING_H
#define LAUNCHER_CLI_DIALECT_BINDING_H

#include "base/option_parser.h"

/* Options. The row of translate_cpu_count() names the object that is counted. */
option_store translate_map_by, translate_bind_to, translate_cpu_bind, translate_mem_bind,
    translate_cpu_count;

/* Variables. They yield to any of our options that places the ranks. */
option_store translate_mapping_policy, translate_ranking_policy, translate_binding_policy,
    translate_cpu_unit, translate_pin, translate_pin_exclusions, translate_pin_domain,
    translate_pin_list;

#endif
