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
