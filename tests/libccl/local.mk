TESTS += tests/libccl/libccl.test
check_PROGRAMS += tests/libccl/libccl.test
tests_libccl_libccl_test_SOURCES = \
	tests/libccl/leaks.c \
	tests/libccl/reference.c tests/libccl/reference.h \
	tests/libccl/team.c tests/libccl/team.h \
	tests/libccl/trial.c tests/libccl/trial.h \
	tests/libccl/api/abi.c \
	tests/libccl/api/abort.c \
	tests/libccl/api/arguments.c \
	tests/libccl/api/communicators.c \
	tests/libccl/api/groups.c \
	tests/libccl/api/memory.c \
	tests/libccl/bootstrap/agreement.c \
	tests/libccl/bootstrap/rdv_messages.c \
	tests/libccl/bootstrap/rdv_properties.c tests/libccl/bootstrap/rdv_properties.h \
	tests/libccl/bootstrap/shrink.c \
	tests/libccl/coll/algorithms.c \
	tests/libccl/coll/collectives.c \
	tests/libccl/coll/inter_host.c \
	tests/libccl/coll/mismatch.c \
	tests/libccl/coll/mixed.c \
	tests/libccl/coll/p2p.c \
	tests/libccl/coll/reduce_tree.c \
	tests/libccl/coll/store_policy.c \
	tests/libccl/coll/tagged.c \
	tests/libccl/coll/contention.c \
	tests/libccl/coll/schedule.c \
	tests/libccl/coll/tuning.c \
	tests/libccl/coll/two_level.c \
	tests/libccl/coll/watchdog.c \
	tests/libccl/coll/zero_copy.c \
	tests/libccl/coll/gpu/device_cases.c tests/libccl/coll/gpu/device_cases.h \
	tests/libccl/coll/gpu/fake_accel.c tests/libccl/coll/gpu/fake_accel.h \
	tests/libccl/coll/gpu/fake_ipc.c tests/libccl/coll/gpu/fake_ipc.h \
	tests/libccl/coll/gpu/shared_gpu.c \
	tests/libccl/coll/gpu/staging.c \
	tests/libccl/coll/gpu/device_copy.c tests/libccl/coll/gpu/device_copy.h \
	tests/libccl/ofi/failure_detector.c \
	tests/libccl/reduce/kernels.c \
	tests/libccl/stream/active_list.c \
	tests/libccl/stream/helper_pool.c \
	tests/libccl/stream/staging_helpers.c \
	tests/libccl/stream/streams.c
if HAVE_LIBFABRIC
tests_libccl_libccl_test_SOURCES += tests/libccl/bootstrap/rendezvous.c
endif
if HAVE_CUDA
tests_libccl_libccl_test_SOURCES += \
	tests/libccl/coll/gpu/cuda.c \
	tests/libccl/coll/gpu/cuda_context.c \
	tests/libccl/coll/gpu/cuda_fixture.c tests/libccl/coll/gpu/cuda_fixture.h \
	tests/libccl/coll/gpu/cuda_ipc.c
endif
tests_libccl_libccl_test_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS) -lm

if HAVE_LIBFABRIC
TESTS += tests/libccl/ofi/ofi.test
check_PROGRAMS += tests/libccl/ofi/ofi.test
tests_libccl_ofi_ofi_test_SOURCES = \
	tests/libccl/leaks.c \
	tests/libccl/reference.c tests/libccl/team.c tests/libccl/trial.c \
	tests/libccl/coll/gpu/device_copy.c \
	tests/libccl/ofi/choice.c \
	tests/libccl/ofi/departure.c \
	tests/libccl/ofi/fixture.c tests/libccl/ofi/fixture.h \
	tests/libccl/ofi/isolation.c \
	tests/libccl/ofi/loading.c \
	tests/libccl/ofi/loss.c \
	tests/libccl/ofi/providers.c \
	tests/libccl/ofi/registration.c \
	tests/libccl/ofi/sharing.c \
	tests/libccl/ofi/transfers.c
tests_libccl_ofi_ofi_test_LDADD = libccl/libcore.a $(CORE_NEEDS) $(SUITE_LIBS) $(CHECK_LIBS) -lm

check_PROGRAMS += tests/libccl/ofi/lib/libfabric.so.1
tests_libccl_ofi_lib_libfabric_so_1_SOURCES = tests/libccl/ofi/strict.c tests/libccl/ofi/strict.h
tests_libccl_ofi_lib_libfabric_so_1_LDFLAGS = -shared \
	-Wl,--version-script=$(srcdir)/tests/libccl/ofi/strict.map
endif
EXTRA_DIST += tests/libccl/ofi/strict.map
