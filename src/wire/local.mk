noinst_LIBRARIES += src/wire/libwire.a
src_wire_libwire_a_SOURCES = \
	src/wire/address.c src/wire/address.h \
	src/wire/call.c src/wire/call.h \
	src/wire/channel.c src/wire/channel.h \
	src/wire/codec.c src/wire/codec.h \
	src/wire/descriptor.c src/wire/descriptor.h \
	src/wire/dial.c src/wire/dial.h \
	src/wire/door.c src/wire/door.h \
	src/wire/frame.c src/wire/frame.h \
	src/wire/handshake.c src/wire/handshake.h \
	src/wire/hmac.c src/wire/hmac.h \
	src/wire/job_key.h \
	src/wire/pmi1_line.c src/wire/pmi1_line.h \
	src/wire/poller.c src/wire/poller.h \
	src/wire/porter.c src/wire/porter.h \
	src/wire/rendezvous.c src/wire/rendezvous.h \
	src/wire/status.h \
	src/wire/tcp.c src/wire/tcp.h
