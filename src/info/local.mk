noinst_LIBRARIES += src/info/libinfo.a
src_info_libinfo_a_SOURCES = \
	src/info/child.c src/info/child.h \
	src/info/options.c src/info/options.h

INFO_LIBS = src/info/libinfo.a src/runtime/libruntime.a src/affinity/libaffinity.a \
	src/driver/libdriver.a src/wire/libwire.a src/base/libbase.a

bin_PROGRAMS += bin/ccl-info
bin_ccl_info_SOURCES = src/info/main.c
bin_ccl_info_LDADD = $(INFO_LIBS) $(HWLOC_LIBS) -lm
bin_ccl_info_DEPENDENCIES = $(INFO_LIBS)

dist_man_MANS += man/ccl-info.1
