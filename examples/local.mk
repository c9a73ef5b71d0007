examplesdir = $(pkgdatadir)/examples
dist_examples_DATA = examples/allreduce.c
