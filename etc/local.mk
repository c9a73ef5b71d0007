pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = etc/ccl.pc
