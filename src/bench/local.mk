noinst_LIBRARIES += src/bench/libbench.a
src_bench_libbench_a_SOURCES = \
	src/bench/buffers.c src/bench/buffers.h \
	src/bench/collective.c src/bench/collective.h \
	src/bench/device.c src/bench/device.h \
	src/bench/element.c src/bench/element.h \
	src/bench/measure.c src/bench/measure.h \
	src/bench/options.c src/bench/options.h \
	src/bench/pattern.c src/bench/pattern.h \
	src/bench/report.c src/bench/report.h \
	src/bench/sizes.c src/bench/sizes.h \
	src/bench/sweep.c src/bench/sweep.h \
	src/bench/tune.c src/bench/tune.h \
	src/bench/tune_choice.c src/bench/tune_choice.h \
	src/bench/tune_report.c src/bench/tune_report.h

# A RUNPATH, unlike an RPATH, yields to the libccl that cclrun or the user has chosen.
bin_PROGRAMS += bin/ccl-bench
bin_ccl_bench_SOURCES = src/bench/main.c
bin_ccl_bench_LDADD = src/bench/libbench.a src/driver/libdriver.a src/base/libbase.a \
	lib/libccl.so.2 -lm
bin_ccl_bench_LDFLAGS = -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/$(BIN_TO_LIB)'

dist_man_MANS += man/ccl-bench.1
