noinst_LIBRARIES += src/driver/libdriver.a
src_driver_libdriver_a_SOURCES = \
	src/driver/library.c src/driver/library.h \
	src/driver/pmix_client.c src/driver/pmix_client.h
