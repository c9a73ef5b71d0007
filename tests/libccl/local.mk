TESTS += tests/libccl/libccl.test
check_PROGRAMS += tests/libccl/libccl.test
tests_libccl_libccl_test_SOURCES = \
	tests/libccl/abi.c \
	tests/libccl/abort.c \
	tests/libccl/arguments.c \
	tests/libccl/collectives.c \
	tests/libccl/communicators.c \
	tests/libccl/crew.c \
	tests/libccl/gauge.c \
	tests/libccl/groups.c \
	tests/libccl/memory.c \
	tests/libccl/messages.c \
	tests/libccl/mismatch.c \
	tests/libccl/mixed.c \
	tests/libccl/reduce.c \
	tests/libccl/reference.c tests/libccl/reference.h \
	tests/libccl/streams.c \
	tests/libccl/team.c tests/libccl/team.h \
	tests/libccl/trial.c tests/libccl/trial.h \
	tests/libccl/tuning.c \
	tests/libccl/withdrawal.c
tests_libccl_libccl_test_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS) -lm
