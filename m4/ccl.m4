dnl CCL_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE, FEDORA-PACKAGE)
dnl Finds a pkg-config module, or stops and names the package that holds it.
AC_DEFUN([CCL_REQUIRE],
  [PKG_CHECK_MODULES([$1], [$2], [],
    [AC_MSG_ERROR([$2 is missing: install $3 (Debian, Ubuntu) or $4 (Fedora, RHEL)])])
   CCL_SYSTEM_HEADERS([$1_CFLAGS])])

dnl CCL_SYSTEM_HEADERS(VARIABLE)
dnl Turns -I into -isystem, so that our warnings are not applied to other people's headers.
AC_DEFUN([CCL_SYSTEM_HEADERS],
  [$1=`echo " $$1" | sed 's/ -I/ -isystem /g'`])

dnl CCL_RELATIVE_PATH(VARIABLE, FROM, TO)
dnl The path from one installation folder to another, which is what lets the root be moved.
AC_DEFUN([CCL_RELATIVE_PATH],
  [$1=`test "$prefix" = NONE && prefix=$ac_default_prefix
       test "$exec_prefix" = NONE && exec_prefix=$prefix
       ccl_from="$2" ccl_to="$3"
       for ccl_round in 1 2 3; do eval ccl_from=\"$ccl_from\" ccl_to=\"$ccl_to\"; done
       realpath -ms --relative-to="$ccl_from/" "$ccl_to/"`
   AC_SUBST([$1])])
