# `make check` runs the Check suites, one program for each directory of the source.
# `make check-installed` installs into stage/ and runs the end-to-end tests on that.

EXTRA_DIST += tests/cluster tests/e2e tests/installcheck tests/rdma/run
TEST_EXTENSIONS = .test
AM_TESTS_ENVIRONMENT = export CCLTEST_SOURCE_DIR='$(abs_top_srcdir)';

if HAVE_CHECK
check_LIBRARIES += tests/support/libsuite.a
tests_support_libsuite_a_SOURCES = \
	tests/support/random.h \
	tests/support/suite.c tests/support/suite.h
SUITE_LIBS = tests/support/libsuite.a src/base/libbase.a
CLEANFILES += $(TESTS:=.tap)

include tests/base/local.mk
include tests/wire/local.mk
include tests/affinity/local.mk
include tests/runtime/local.mk
include tests/launcher/local.mk
include tests/bench/local.mk
include tests/info/local.mk
include tests/libccl/local.mk
include tests/rdma/local.mk
else
check-local:
	@echo "The tests need Check: install check (Debian) or check-devel (Fedora)." >&2; exit 1
endif

include tests/fuzz/local.mk
include tests/level_zero/local.mk

LEFT_OUT =
if !HAVE_LIBFABRIC
LEFT_OUT += libfabric
endif
if !HAVE_LEVEL_ZERO
LEFT_OUT += level-zero
endif
if !HAVE_CUDA
LEFT_OUT += cuda
endif
if !HAVE_CXX
LEFT_OUT += cxx
endif
if !HAVE_PYTHON
LEFT_OUT += python
endif

# A file's tests stay on one worker, since some share the results of one job.
PYTEST = pytest-3 -n auto --dist loadfile
check-installed: all $(LEVEL_ZERO_DRIVER)
	rm -rf stage
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/stage' >/dev/null
	CCLTEST_ROOT='$(abs_builddir)/stage$(prefix)' CCLTEST_CC='$(CC)' \
	CCLTEST_BUILD='$(abs_builddir)' CCLTEST_CXX='$(CXX)' \
	CCLTEST_CXXFLAGS='$(CXX_WARNING_FLAGS) $(SANITIZER_FLAGS)' \
	CCLTEST_ZE_DRIVER='$(LEVEL_ZERO_DRIVER:%=$(abs_builddir)/%)' \
	CCLTEST_ZE_CFLAGS='$(LEVEL_ZERO_CFLAGS)' CCLTEST_ZE_LIBDIR='$(level_zero_libdir)' \
	CCLTEST_CFLAGS='$(WARNING_FLAGS) $(SANITIZER_FLAGS)' PYTHONDONTWRITEBYTECODE=1 \
	$(PYTEST) -q -rfEs '$(abs_top_srcdir)/tests/e2e' $(PYTEST_FLAGS)

# `make installcheck` tries what `make install` has put in place, and needs no Python.
installcheck-local:
	CC='$(CC) $(SANITIZER_FLAGS)' CXX='$(CXX) $(SANITIZER_FLAGS)' \
		$(srcdir)/tests/installcheck '$(DESTDIR)$(prefix)' \
		'$(DESTDIR)$(bindir)' '$(DESTDIR)$(libdir)' '$(DESTDIR)$(datadir)' \
		'$(DESTDIR)$(envdir)' $(LEFT_OUT)

clean-local:
	rm -rf stage

.PHONY: check-installed
