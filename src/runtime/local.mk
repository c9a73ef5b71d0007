noinst_LIBRARIES += src/runtime/libruntime.a
src_runtime_libruntime_a_SOURCES = \
	src/runtime/environment.c src/runtime/environment.h \
	src/runtime/inheritance.c src/runtime/inheritance.h \
	src/runtime/installation.c src/runtime/installation.h \
	src/runtime/pmix_service.c src/runtime/pmix_service.h \
	src/runtime/rank_variables.c src/runtime/rank_variables.h
