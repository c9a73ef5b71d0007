# `make check` only compiles it: tests/rdma/run starts it as the ranks of a job.
if HAVE_LIBFABRIC
check_PROGRAMS += tests/rdma/cases
tests_rdma_cases_SOURCES = \
	tests/rdma/cases.c \
	tests/libccl/coll/gpu/device_copy.c \
	tests/libccl/reference.c \
	tests/libccl/team.c \
	tests/libccl/trial.c
tests_rdma_cases_LDFLAGS = $(AM_LDFLAGS) -export-dynamic
tests_rdma_cases_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS) -lm
endif
