TESTS += tests/libccl/libccl.test
check_PROGRAMS += tests/libccl/libccl.test
tests_libccl_libccl_test_SOURCES = \
	tests/libccl/abi.c \
	tests/libccl/abort.c \
	tests/libccl/arguments.c \
	tests/libccl/collectives.c \
	tests/libccl/communicators.c \
	tests/libccl/crew.c \
	tests/libccl/device_trials.c tests/libccl/device_trials.h \
	tests/libccl/fake_accel.c tests/libccl/fake_accel.h \
	tests/libccl/gauge.c \
	tests/libccl/groups.c \
	tests/libccl/leaks.c \
	tests/libccl/memory.c \
	tests/libccl/messages.c \
	tests/libccl/mismatch.c \
	tests/libccl/mixed.c \
	tests/libccl/notes.c \
	tests/libccl/notes_trial.c tests/libccl/notes_trial.h \
	tests/libccl/reduce.c \
	tests/libccl/reference.c tests/libccl/reference.h \
	tests/libccl/sentry.c \
	tests/libccl/spanning.c \
	tests/libccl/staging.c \
	tests/libccl/streams.c \
	tests/libccl/team.c tests/libccl/team.h \
	tests/libccl/tree.c \
	tests/libccl/trial.c tests/libccl/trial.h \
	tests/libccl/tuning.c \
	tests/libccl/twin.c tests/libccl/twin.h \
	tests/libccl/withdrawal.c
if HAVE_LIBFABRIC
tests_libccl_libccl_test_SOURCES += tests/libccl/meeting.c
endif
if HAVE_CUDA
tests_libccl_libccl_test_SOURCES += \
	tests/libccl/cuda.c \
	tests/libccl/cuda_rig.c tests/libccl/cuda_rig.h \
	tests/libccl/ipc.c
endif
tests_libccl_libccl_test_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS) -lm

if HAVE_LIBFABRIC
TESTS += tests/libccl/ofi/ofi.test
check_PROGRAMS += tests/libccl/ofi/ofi.test
tests_libccl_ofi_ofi_test_SOURCES = \
	tests/libccl/leaks.c \
	tests/libccl/ofi/choice.c \
	tests/libccl/ofi/departure.c \
	tests/libccl/ofi/loading.c \
	tests/libccl/ofi/rig.c tests/libccl/ofi/rig.h \
	tests/libccl/ofi/transfers.c
tests_libccl_ofi_ofi_test_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS)

check_PROGRAMS += tests/libccl/ofi/lib/libfabric.so.1
tests_libccl_ofi_lib_libfabric_so_1_SOURCES = tests/libccl/ofi/strict.c tests/libccl/ofi/strict.h
tests_libccl_ofi_lib_libfabric_so_1_LDFLAGS = -shared \
	-Wl,--version-script=$(srcdir)/tests/libccl/ofi/strict.map
endif
EXTRA_DIST += tests/libccl/ofi/strict.map
