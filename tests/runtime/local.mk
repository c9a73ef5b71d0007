TESTS += tests/runtime/runtime.test
check_PROGRAMS += tests/runtime/runtime.test
tests_runtime_runtime_test_SOURCES = \
	tests/runtime/environment.c \
	tests/runtime/inheritance.c \
	tests/runtime/rank_variables.c
tests_runtime_runtime_test_LDADD = src/runtime/libruntime.a $(SUITE_LIBS) $(CHECK_LIBS)
