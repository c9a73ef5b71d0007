noinst_LIBRARIES += src/driver/libdriver.a
src_driver_libdriver_a_SOURCES = \
	src/driver/accel.h \
	src/driver/fabric.h src/driver/fabric_list.h \
	src/driver/fabric_choice.c src/driver/fabric_choice.h \
	src/driver/library.c src/driver/library.h \
	src/driver/pmi1_client.c src/driver/pmi1_client.h \
	src/driver/pmix_client.c src/driver/pmix_client.h
if HAVE_LIBFABRIC
src_driver_libdriver_a_SOURCES += src/driver/fabric.c src/driver/fabric_list.c
else
src_driver_libdriver_a_SOURCES += src/driver/fabric_absent.c
endif
src_driver_libdriver_a_SOURCES += src/driver/cuda.h
if HAVE_CUDA
src_driver_libdriver_a_SOURCES += \
	src/driver/cuda.c src/driver/cuda_abi.h src/driver/cuda_context.h \
	src/driver/cuda_ipc.c src/driver/cuda_ipc.h \
	src/driver/cuda_library.c src/driver/cuda_library.h \
	src/driver/cuda_timeline.c src/driver/cuda_timeline.h
else
src_driver_libdriver_a_SOURCES += src/driver/cuda_absent.c
endif
src_driver_libdriver_a_SOURCES += src/driver/level_zero.h
if HAVE_LEVEL_ZERO
src_driver_libdriver_a_SOURCES += src/driver/level_zero.c \
	src/driver/level_zero_gpus.c src/driver/level_zero_gpus.h \
	src/driver/level_zero_lane.c src/driver/level_zero_lane.h \
	src/driver/level_zero_loader.c src/driver/level_zero_loader.h
else
src_driver_libdriver_a_SOURCES += src/driver/level_zero_absent.c
endif
