# The benchmarks compile their own programs, once for each library.
EXTRA_DIST += \
	bench/arguments.py \
	bench/backend.h bench/backend_ccl.c bench/backend_mpi.c \
	bench/collectives \
	bench/comparison.py \
	bench/jobs.py \
	bench/launch \
	bench/launchers.py \
	bench/libraries.py \
	bench/loop.c \
	bench/machine.py \
	bench/once.c
