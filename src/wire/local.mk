noinst_LIBRARIES += src/wire/libwire.a
src_wire_libwire_a_SOURCES = \
	src/wire/call.c src/wire/call.h \
	src/wire/codec.c src/wire/codec.h \
	src/wire/descriptor.c src/wire/descriptor.h \
	src/wire/frame.c src/wire/frame.h \
	src/wire/job_key.h \
	src/wire/pmi1_line.c src/wire/pmi1_line.h \
	src/wire/status.h
