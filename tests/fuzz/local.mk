# `make check` links each fuzz target with replay.c, so a target that does not link fails it.
# scripts/fuzz makes the same goals with libFuzzer, whose main() keeps that one in its archive.

check_LIBRARIES += tests/fuzz/libsupport.a
tests_fuzz_libsupport_a_SOURCES = \
	tests/fuzz/replay.c \
	tests/launcher/hosts/hostlist_properties.c tests/launcher/hosts/hostlist_properties.h \
	tests/launcher/hosts/rankfile_properties.c tests/launcher/hosts/rankfile_properties.h \
	tests/libccl/bootstrap/rdv_properties.c tests/libccl/bootstrap/rdv_properties.h \
	tests/runtime/pmi/pmi1_properties.c tests/runtime/pmi/pmi1_properties.h
FUZZ_LIBS = tests/fuzz/libsupport.a src/wire/libwire.a src/base/libbase.a
FUZZ_LAUNCHER_LIBS = tests/fuzz/libsupport.a $(LAUNCHER_LIBS) $(PMIX_LIBS) $(HWLOC_LIBS)

check_PROGRAMS += \
	tests/fuzz/allocation \
	tests/fuzz/handshake \
	tests/fuzz/hostfile \
	tests/fuzz/hostlist \
	tests/fuzz/pmi1 \
	tests/fuzz/protocol \
	tests/fuzz/rankfile \
	tests/fuzz/rendezvous
tests_fuzz_allocation_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_handshake_LDADD = $(FUZZ_LIBS)
tests_fuzz_hostfile_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_hostlist_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_pmi1_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_protocol_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_rankfile_LDADD = $(FUZZ_LAUNCHER_LIBS)
tests_fuzz_rendezvous_LDADD = tests/fuzz/libsupport.a libccl/libcore.a $(FUZZ_LIBS)

EXTRA_DIST += tests/fuzz/allocation.dict tests/fuzz/hostfile.dict tests/fuzz/hostlist.dict \
	tests/fuzz/pmi1.dict
