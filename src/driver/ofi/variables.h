/* What libfabric and the libraries below it take only from the environment. It is set while they
 * start, unless the user has set it, and then removed. All are called between fabric_begin_setup()
 * and fabric_end_setup(). */
#ifndef DRIVER_OFI_VARIABLES_H
#define DRIVER_OFI_VARIABLES_H

#include <stdbool.h>

/* `is_own_copy`: as in struct fabric. A copy that the program has loaded is not tuned. */
void fabric_set_variables(bool is_own_copy);

/* Instead of those: makes rxm ask for a shared receive context. */
void fabric_set_srx_variable(void);

void fabric_unset_variables(void);

#endif
