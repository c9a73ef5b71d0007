examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = \
	examples/allreduce.c examples/ddp.py examples/level_zero.c \
	examples/no_launcher.c examples/shrink.c examples/shrink.py examples/streams.c
if HAVE_CXX
dist_examples_DATA += examples/allreduce.cpp
endif
