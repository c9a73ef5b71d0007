if HAVE_LEVEL_ZERO
LEVEL_ZERO_DRIVER = tests/level_zero/libze_test.so
check_PROGRAMS += tests/level_zero/libze_test.so
tests_level_zero_libze_test_so_SOURCES = \
	tests/level_zero/commands.c \
	tests/level_zero/devices.c \
	tests/level_zero/driver.h \
	tests/level_zero/empty_tables.c \
	tests/level_zero/faults.c \
	tests/level_zero/memory.c \
	tests/level_zero/objects.c
tests_level_zero_libze_test_so_LDFLAGS = -shared -Wl,-z,nodelete

if HAVE_CHECK
TESTS += tests/level_zero/level_zero.test
check_PROGRAMS += tests/level_zero/level_zero.test
AM_TESTS_ENVIRONMENT += export CCLTEST_ZE_DRIVER='$(abs_builddir)/$(LEVEL_ZERO_DRIVER)';
tests_level_zero_level_zero_test_SOURCES = tests/level_zero/runtime.c
tests_level_zero_level_zero_test_LDADD = src/driver/libdriver.a $(SUITE_LIBS) $(CHECK_LIBS)
endif
endif
