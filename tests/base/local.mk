TESTS += tests/base/base.test
check_PROGRAMS += tests/base/base.test
tests_base_base_test_SOURCES = \
	tests/base/coll/match_table.c \
	tests/base/coll/tuning_rules.c \
	tests/base/buffer.c \
	tests/base/cgroup.c \
	tests/base/child.c \
	tests/base/error.c \
	tests/base/json.c \
	tests/base/numlist.c \
	tests/base/option_parser.c \
	tests/base/reactor.c \
	tests/base/settings.c
tests_base_base_test_LDADD = $(SUITE_LIBS) $(CHECK_LIBS)
