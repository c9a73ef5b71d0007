noinst_LIBRARIES += src/base/libbase.a
src_base_libbase_a_SOURCES = \
	src/base/array.h \
	src/base/coll/algorithm_names.c src/base/coll/algorithm_names.h \
	src/base/coll/algorithms.def \
	src/base/coll/call_kind.c src/base/coll/call_kind.h \
	src/base/coll/match_table.c src/base/coll/match_table.h \
	src/base/coll/tuning_rules.c src/base/coll/tuning_rules.h \
	src/base/buffer.c src/base/buffer.h \
	src/base/cgroup.c src/base/cgroup.h \
	src/base/child.c src/base/child.h \
	src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/escape.c src/base/escape.h \
	src/base/instruction_set.c src/base/instruction_set.h \
	src/base/json.c src/base/json.h \
	src/base/launcher_detect.c src/base/launcher_detect.h \
	src/base/limits.h \
	src/base/log.c src/base/log.h \
	src/base/memfd.c src/base/memfd.h \
	src/base/mempolicy.h \
	src/base/number.c src/base/number.h \
	src/base/numlist.c src/base/numlist.h \
	src/base/option_parser.c src/base/option_parser.h \
	src/base/plural.h \
	src/base/reactor.c src/base/reactor.h \
	src/base/rlimit.c src/base/rlimit.h \
	src/base/settings.c src/base/settings.h \
	src/base/signal_name.c src/base/signal_name.h \
	src/base/suggest.c src/base/suggest.h \
	src/base/sysfs.c src/base/sysfs.h \
	src/base/text_list.c src/base/text_list.h \
	src/base/thread.h \
	src/base/timeout.h
