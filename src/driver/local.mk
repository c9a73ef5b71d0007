noinst_LIBRARIES += src/driver/libdriver.a
src_driver_libdriver_a_SOURCES = \
	src/driver/accel.h src/driver/accel_ipc.h \
	src/driver/library.c src/driver/library.h \
	src/driver/nic_link.c src/driver/nic_link.h \
	src/driver/gpu/runtimes.c src/driver/gpu/runtimes.h \
	src/driver/ofi/domains.h \
	src/driver/ofi/loader.h \
	src/driver/ofi/select.c src/driver/ofi/select.h \
	src/driver/pmi/pmi1_client.c src/driver/pmi/pmi1_client.h \
	src/driver/pmi/pmix_client.c src/driver/pmi/pmix_client.h
if HAVE_LIBFABRIC
src_driver_libdriver_a_SOURCES += src/driver/ofi/loader.c src/driver/ofi/domains.c \
	src/driver/ofi/variables.c src/driver/ofi/variables.h
else
src_driver_libdriver_a_SOURCES += src/driver/ofi/stub.c
endif
src_driver_libdriver_a_SOURCES += src/driver/cuda/cuda.h
if HAVE_CUDA
src_driver_libdriver_a_SOURCES += \
	src/driver/cuda/abi.h \
	src/driver/cuda/context.h \
	src/driver/cuda/cuda.c \
	src/driver/cuda/events.c src/driver/cuda/events.h \
	src/driver/cuda/ipc.c src/driver/cuda/ipc.h \
	src/driver/cuda/loader.c src/driver/cuda/loader.h
endif
src_driver_libdriver_a_SOURCES += src/driver/ze/level_zero.h
if HAVE_LEVEL_ZERO
src_driver_libdriver_a_SOURCES += src/driver/ze/level_zero.c \
	src/driver/ze/gpus.c src/driver/ze/gpus.h \
	src/driver/ze/copy_queue.c src/driver/ze/copy_queue.h \
	src/driver/ze/loader.c src/driver/ze/loader.h
endif
