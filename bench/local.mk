# The benchmarks compile their own programs, once for each library.
EXTRA_DIST += \
	bench/arguments.py \
	bench/backend.h bench/backend_ccl.c bench/backend_cxx.cpp bench/backend_mpi.c \
	bench/cluster \
	bench/collectives \
	bench/comparison.py \
	bench/footprint.c \
	bench/growth bench/growth.c \
	bench/hosts.py \
	bench/jobs.py \
	bench/launch \
	bench/launchers.py \
	bench/libraries.py \
	bench/liquid.lmp \
	bench/loop.c \
	bench/machine.py \
	bench/memory \
	bench/mpi \
	bench/once.c \
	bench/placement \
	bench/shrink bench/shrink.c \
	bench/streaming_copy.h \
	bench/torch bench/torch_calls.py bench/torch_loop.py bench/torch_staging.py \
	bench/traffic.c

# This one times the project's own code, so it is built here, when bench/placement asks for it.
EXTRA_PROGRAMS = bench/plan
bench_plan_SOURCES = bench/plan.c
bench_plan_LDADD = src/affinity/libaffinity.a src/driver/libdriver.a src/base/libbase.a \
	$(HWLOC_LIBS)
CLEANFILES += bench/plan

# Likewise, by `make bench/agents`.
EXTRA_PROGRAMS += bench/agents
bench_agents_SOURCES = bench/agents.c bench/simulated_job.c bench/simulated_job.h
bench_agents_LDADD = $(LAUNCHER_LIBS) $(PMIX_LIBS) $(HWLOC_LIBS)
CLEANFILES += bench/agents

# Likewise, by `make bench/lines`, with GCC. It links copies of the algorithms that report each
# access to bench/cache_model.c, in place of those in libcore.a.
EXTRA_LIBRARIES = bench/libcounted.a
bench_libcounted_a_SOURCES = \
	libccl/coll/core/combining_tree.c \
	libccl/coll/core/pipeline.c \
	libccl/coll/core/sync.c \
	libccl/coll/intra/allreduce_twoshot.c \
	libccl/coll/intra/copy_in_out.c \
	libccl/coll/intra/oneshot.c \
	libccl/coll/intra/pipelined_call.c \
	libccl/coll/intra/two_level.c
bench_libcounted_a_CFLAGS = $(AM_CFLAGS) -fsanitize=kernel-address \
	-Dcopy_bytes=counted_copy_bytes -Dreduce_bytes=counted_reduce_bytes
EXTRA_PROGRAMS += bench/lines
bench_lines_SOURCES = bench/lines.c bench/cache_model.c bench/cache_model.h
bench_lines_LDFLAGS = -Wl,--whole-archive,bench/libcounted.a,--no-whole-archive
bench_lines_LDADD = libccl/libcore.a $(CORE_NEEDS)
EXTRA_bench_lines_DEPENDENCIES = bench/libcounted.a
CLEANFILES += bench/lines bench/libcounted.a

# Likewise, by `make bench/schedules`.
EXTRA_PROGRAMS += bench/schedules
bench_schedules_SOURCES = bench/schedules.c
bench_schedules_LDADD = libccl/libcore.a src/base/libbase.a
CLEANFILES += bench/schedules
