AC_PREREQ([2.69])
AC_INIT([ccl], [0.1.0])
AC_CONFIG_SRCDIR([src/base/error.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
  [AC_MSG_ERROR([ccl runs on Linux on x86-64 and AArch64, not on $host])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
AC_SUBST([ARFLAGS], [cr])
PKG_PROG_PKG_CONFIG

CCL_REQUIRE([HWLOC], [hwloc >= 2.4], [libhwloc-dev], [hwloc-devel])
CCL_REQUIRE([PMIX], [pmix >= 4.0], [libpmix-dev], [pmix-devel])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

dnl libccl opens its drivers itself, and looks here after the loader's own folders.
AC_DEFINE_UNQUOTED([PMIX_LIBRARY_DIR], ["`$PKG_CONFIG --variable=libdir pmix`"],
  [The folder of the libpmix that ccl was built with.])

AC_ARG_WITH([libfabric],
  [AS_HELP_STRING([--with-libfabric@<:@=DIR@:>@],
    [take libfabric's headers from DIR/include; --without-libfabric confines libccl to one host])],
  [], [with_libfabric=yes])
AS_CASE([$with_libfabric],
  [no], [],
  [yes], [CCL_REQUIRE([LIBFABRIC], [libfabric >= 1.11], [libfabric-dev], [libfabric-devel])
    libfabric_libdir=`$PKG_CONFIG --variable=libdir libfabric`],
  [AS_IF([test -f "$with_libfabric/include/rdma/fabric.h"], [],
      [AC_MSG_ERROR([--with-libfabric: there is no $with_libfabric/include/rdma/fabric.h])])
    LIBFABRIC_CFLAGS="-isystem $with_libfabric/include"
    libfabric_libdir=$with_libfabric/lib
    AS_IF([test -e "${libfabric_libdir}64/libfabric.so.1"], [libfabric_libdir=${libfabric_libdir}64])])
AM_CONDITIONAL([HAVE_LIBFABRIC], [test "$with_libfabric" != no])
AC_DEFINE_UNQUOTED([LIBFABRIC_LIBRARY_DIR], ["$libfabric_libdir"],
  [The folder of the libfabric that ccl was built with.])

AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--without-cuda], [leave out CUDA buffers, which need no toolkit to build])],
  [], [with_cuda=yes])
AM_CONDITIONAL([HAVE_CUDA], [test "$with_cuda" != no])

AC_ARG_WITH([level-zero],
  [AS_HELP_STRING([--with-level-zero@<:@=DIR@:>@],
    [take Level Zero's headers from DIR/include (default: use them if they are installed)])],
  [], [PKG_CHECK_EXISTS([libze_loader >= 1.8], [with_level_zero=yes], [with_level_zero=no
    AC_MSG_WARN([Level Zero's headers are missing (libze-dev): Intel GPUs will not be usable])])])
AS_CASE([$with_level_zero],
  [no], [],
  [yes], [CCL_REQUIRE([LEVEL_ZERO], [libze_loader >= 1.8], [libze-dev], [oneapi-level-zero-devel])
    level_zero_libdir=`$PKG_CONFIG --variable=libdir libze_loader`],
  [AS_IF([test -f "$with_level_zero/include/level_zero/ze_api.h"], [],
      [AC_MSG_ERROR([--with-level-zero: there is no $with_level_zero/include/level_zero/ze_api.h])])
    LEVEL_ZERO_CFLAGS="-isystem $with_level_zero/include"
    level_zero_libdir=$with_level_zero/lib
    AS_IF([test -e "${level_zero_libdir}64/libze_loader.so.1"],
      [level_zero_libdir=${level_zero_libdir}64])])
AC_SUBST([level_zero_libdir])
AM_CONDITIONAL([HAVE_LEVEL_ZERO], [test "$with_level_zero" != no])
AC_DEFINE_UNQUOTED([LEVEL_ZERO_LIBRARY_DIR], ["$level_zero_libdir"],
  [The folder of the Level Zero loader that ccl was built with.])

dnl Before glibc 2.34 these are libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

AC_ARG_ENABLE([developer],
  [AS_HELP_STRING([--enable-developer], [make the compiler's warnings errors])],
  [], [enable_developer=no])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes"
WARNING_FLAGS="$WARNING_FLAGS -Wmissing-prototypes -Wno-missing-field-initializers"
AS_IF([test "$enable_developer" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@],
    [build with AddressSanitizer and UBSan, or with ThreadSanitizer])],
  [], [enable_sanitizers=no])
AS_CASE([$enable_sanitizers],
  [yes], [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"],
  [thread], [SANITIZER_FLAGS="-fsanitize=thread"],
  [no], [SANITIZER_FLAGS=],
  [AC_MSG_ERROR([--enable-sanitizers takes no value, or "thread"; not "$enable_sanitizers"])])
AC_SUBST([SANITIZER_FLAGS])

CCL_RELATIVE_PATH([BIN_TO_ROOT], [$bindir], [$prefix])
CCL_RELATIVE_PATH([BIN_TO_LIB], [$bindir], [$libdir])
CCL_RELATIVE_PATH([LIB_TO_ROOT], [$libdir], [$prefix])
CCL_RELATIVE_PATH([ROOT_TO_LIB], [$prefix], [$libdir])
CCL_RELATIVE_PATH([ROOT_TO_INCLUDE], [$prefix], [$includedir])
AC_DEFINE_UNQUOTED([BIN_TO_ROOT], ["$BIN_TO_ROOT"], [The path from bindir to the prefix.])
AC_DEFINE_UNQUOTED([BIN_TO_LIB], ["$BIN_TO_LIB"], [The path from bindir to libdir.])

AC_CONFIG_FILES([Makefile etc/ccl.pc])
AC_OUTPUT
