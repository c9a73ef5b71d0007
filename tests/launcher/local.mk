TESTS += tests/launcher/launcher.test
check_PROGRAMS += tests/launcher/launcher.test
tests_launcher_launcher_test_SOURCES = \
	tests/launcher/digest.c \
	tests/launcher/growth.c bench/swarm.c \
	tests/launcher/hosts.c tests/launcher/hosts_trial.c tests/launcher/hosts_trial.h \
	tests/launcher/job.c \
	tests/launcher/layout.c \
	tests/launcher/loop.c \
	tests/launcher/merge.c \
	tests/launcher/message.c \
	tests/launcher/options.c \
	tests/launcher/report.c \
	tests/launcher/tree.c \
	tests/launcher/site.c
tests_launcher_launcher_test_LDADD = $(LAUNCHER_LIBS) $(SUITE_LIBS) $(CHECK_LIBS) \
	$(PMIX_LIBS) $(HWLOC_LIBS)
