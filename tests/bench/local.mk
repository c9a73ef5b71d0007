TESTS += tests/bench/bench.test
check_PROGRAMS += tests/bench/bench.test
tests_bench_bench_test_SOURCES = \
	tests/bench/element.c \
	tests/bench/pattern.c \
	tests/bench/sizes.c \
	tests/bench/tune_choice.c
tests_bench_bench_test_LDADD = src/bench/libbench.a $(SUITE_LIBS) $(CHECK_LIBS) -lm
