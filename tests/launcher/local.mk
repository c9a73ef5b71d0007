TESTS += tests/launcher/launcher.test
check_PROGRAMS += tests/launcher/launcher.test
tests_launcher_launcher_test_SOURCES = \
	bench/simulated_job.c \
	tests/launcher/scaling.c \
	tests/launcher/agent/plan_report.c \
	tests/launcher/cli/options.c \
	tests/launcher/front/fixture.c tests/launcher/front/fixture.h \
	tests/launcher/front/job.c \
	tests/launcher/front/job_fence.c \
	tests/launcher/front/job_keep_going.c \
	tests/launcher/front/job_query.c \
	tests/launcher/front/usage_summary.c \
	tests/launcher/hosts/hostlist.c \
	tests/launcher/hosts/hostlist_properties.c tests/launcher/hosts/hostlist_properties.h \
	tests/launcher/hosts/rankfile.c \
	tests/launcher/hosts/rankfile_properties.c tests/launcher/hosts/rankfile_properties.h \
	tests/launcher/hosts/rankmap.c \
	tests/launcher/hosts/select.c \
	tests/launcher/iof/linebuf.c \
	tests/launcher/proto/message.c \
	tests/launcher/proto/routing.c \
	tests/launcher/status/text.c
tests_launcher_launcher_test_LDADD = $(LAUNCHER_LIBS) $(SUITE_LIBS) $(CHECK_LIBS) \
	$(PMIX_LIBS) $(HWLOC_LIBS)
