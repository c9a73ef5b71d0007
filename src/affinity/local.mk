# Link with src/base/libbase.a and $(HWLOC_LIBS).
noinst_LIBRARIES += src/affinity/libaffinity.a
src_affinity_libaffinity_a_SOURCES = \
	src/affinity/allowed.h \
	src/affinity/placement.h \
	src/affinity/plan.c src/affinity/plan.h \
	src/affinity/request.h \
	src/affinity/table.h \
	src/affinity/topology.h
