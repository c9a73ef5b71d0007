/* ccl-info --doctor: tests each layer in turn, and prints what it has found. */
#ifndef INFO_DOCTOR_H
#define INFO_DOCTOR_H

#include "info/options.h"

/* Returns the exit status. */
int doctor_run(const struct info_options *options);

#endif
