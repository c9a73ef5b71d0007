TESTS += tests/runtime/runtime.test
check_PROGRAMS += tests/runtime/runtime.test
tests_runtime_runtime_test_SOURCES = \
	tests/runtime/rank_variables.c \
	tests/runtime/env/environment.c \
	tests/runtime/env/inheritance.c \
	tests/runtime/env/slurm_step.c \
	tests/runtime/pmi/name_service.c \
	tests/runtime/pmi/pmi1_properties.c tests/runtime/pmi/pmi1_properties.h \
	tests/runtime/pmi/pmi1_server.c \
	tests/runtime/pmi/pmix_group_format.c
tests_runtime_runtime_test_LDADD = src/runtime/libruntime.a src/wire/libwire.a \
	$(SUITE_LIBS) $(CHECK_LIBS) $(PMIX_LIBS)
