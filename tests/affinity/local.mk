TESTS += tests/affinity/affinity.test
check_PROGRAMS += tests/affinity/affinity.test
tests_affinity_affinity_test_SOURCES = \
	tests/affinity/allowed.c \
	tests/affinity/devices.c \
	tests/affinity/facts.c tests/affinity/facts.h \
	tests/affinity/fixture.c tests/affinity/fixture.h \
	tests/affinity/mapping.c \
	tests/affinity/option_rules.c \
	tests/affinity/placement.c \
	tests/affinity/random_machines.c \
	tests/affinity/real_machines.c \
	tests/affinity/rules.c tests/affinity/rules.h \
	tests/affinity/table.c \
	tests/affinity/topology.c \
	tests/affinity/visibility.c
tests_affinity_affinity_test_LDADD = src/affinity/libaffinity.a src/driver/libdriver.a \
	$(SUITE_LIBS) $(CHECK_LIBS) $(HWLOC_LIBS)
