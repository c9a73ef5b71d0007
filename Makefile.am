# One non-recursive build. Each directory describes itself in its local.mk.
#
# The build tree has the shape of an installed one (bin/, lib/), so its programs run in place.
# There is no libtool: Linux needs none, and it would write the prefix into the run paths.

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/libccl \
	-I$(top_srcdir)/libccl/include -I$(top_srcdir)/tests $(HWLOC_CFLAGS) $(PMIX_CFLAGS) \
	$(LIBFABRIC_CFLAGS) $(LEVEL_ZERO_CFLAGS)
# Without contraction all builds round alike, in the kernels and in the costs of the algorithms.
AM_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden -pthread -ffp-contract=off $(WARNING_FLAGS) \
	$(SANITIZER_FLAGS)

# Automake renews config.h first only for the goal "all". This renews it with the Makefile, and so
# before any goal.
CONFIG_STATUS_DEPENDENCIES = $(srcdir)/config.h.in

bin_PROGRAMS =
check_LIBRARIES =
check_PROGRAMS =
dist_man_MANS =
noinst_LIBRARIES =
ALL_LOCAL =
CLEANFILES =
EXTRA_DIST = autogen.sh NEWS.md README.md docs
INSTALL_HOOKS =
TESTS =
UNINSTALL_HOOKS =

include src/base/local.mk
include src/wire/local.mk
include src/driver/local.mk
include src/affinity/local.mk
include src/runtime/local.mk
include src/launcher/local.mk
include src/bench/local.mk
include src/info/local.mk
include src/info/doctor/local.mk
include libccl/local.mk
include python/local.mk
include etc/local.mk
include etc/shell.mk
include cxx/local.mk
include man/local.mk
include examples/local.mk
include bench/local.mk
include scripts/local.mk
include tests/local.mk

all-local: $(ALL_LOCAL)
install-data-hook: $(INSTALL_HOOKS)

# Directories that bear our name go too, unless somebody has put a file into them.
uninstall-hook: $(UNINSTALL_HOOKS)
	for directory in '$(libdir)/ccl' '$(cmakedir)' '$(pkgdatadir)' '$(oneapidir)'; do \
		test ! -d '$(DESTDIR)'"$$directory" || find '$(DESTDIR)'"$$directory" -type d -empty -delete; \
	done
