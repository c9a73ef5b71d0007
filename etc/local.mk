pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = etc/ccl.pc

cmakedir = $(libdir)/cmake/oneCCL2
cmake_DATA = etc/oneCCL2Config.cmake etc/oneCCL2ConfigVersion.cmake
