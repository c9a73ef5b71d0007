noinst_LIBRARIES += src/launcher/liblauncher.a
src_launcher_liblauncher_a_SOURCES = \
	src/launcher/agent/agent.c src/launcher/agent/agent.h \
	src/launcher/agent/agent_linger.c \
	src/launcher/agent/agent_start.c \
	src/launcher/agent/agent_state.h \
	src/launcher/agent/background.c src/launcher/agent/background.h \
	src/launcher/agent/call_mismatch.c src/launcher/agent/call_mismatch.h \
	src/launcher/agent/cpu_reserve.c src/launcher/agent/cpu_reserve.h \
	src/launcher/agent/host_plan.c src/launcher/agent/host_plan.h \
	src/launcher/agent/load_error.c src/launcher/agent/load_error.h \
	src/launcher/agent/output_reader.c src/launcher/agent/output_reader.h \
	src/launcher/agent/plan_report.c src/launcher/agent/plan_report.h \
	src/launcher/agent/pmi.c src/launcher/agent/pmi.h \
	src/launcher/agent/pmi_modex.c src/launcher/agent/pmi_modex.h \
	src/launcher/agent/pmi_names.c src/launcher/agent/pmi_names.h \
	src/launcher/agent/pmi_placement.c src/launcher/agent/pmi_placement.h \
	src/launcher/agent/rank_stdio.c src/launcher/agent/rank_stdio.h \
	src/launcher/agent/ranks.c src/launcher/agent/ranks.h \
	src/launcher/agent/stack_reader.c src/launcher/agent/stack_reader.h \
	src/launcher/agent/status_reader.c src/launcher/agent/status_reader.h \
	src/launcher/cli/dialect.c src/launcher/cli/dialect.h \
	src/launcher/cli/dialect_binding.c src/launcher/cli/dialect_binding.h \
	src/launcher/cli/dialect_sets.c src/launcher/cli/dialect_sets.h \
	src/launcher/cli/dialect_variables.c src/launcher/cli/dialect_variables.h \
	src/launcher/cli/option_table.c src/launcher/cli/option_table.h \
	src/launcher/cli/options.c src/launcher/cli/options.h \
	src/launcher/cli/options_check.c src/launcher/cli/options_check.h \
	src/launcher/front/front.c src/launcher/front/front.h \
	src/launcher/front/job.c src/launcher/front/job.h \
	src/launcher/front/job_fence.c \
	src/launcher/front/job_keep_going.c \
	src/launcher/front/job_linger.c \
	src/launcher/front/job_modex.c \
	src/launcher/front/job_names.c \
	src/launcher/front/job_query.c \
	src/launcher/front/job_receive.c \
	src/launcher/front/job_start.c \
	src/launcher/front/job_state.h \
	src/launcher/front/offline_plan.c src/launcher/front/offline_plan.h \
	src/launcher/front/root_cause.c src/launcher/front/root_cause.h \
	src/launcher/front/usage_summary.c src/launcher/front/usage_summary.h \
	src/launcher/hosts/flux.c src/launcher/hosts/flux.h \
	src/launcher/hosts/hostfile.c src/launcher/hosts/hostfile.h \
	src/launcher/hosts/hostlist.c src/launcher/hosts/hostlist.h \
	src/launcher/hosts/line_file.c src/launcher/hosts/line_file.h \
	src/launcher/hosts/localhost.c src/launcher/hosts/localhost.h \
	src/launcher/hosts/lsf.c src/launcher/hosts/lsf.h \
	src/launcher/hosts/range.c src/launcher/hosts/range.h \
	src/launcher/hosts/rank_order.c src/launcher/hosts/rank_order.h \
	src/launcher/hosts/rankfile.c src/launcher/hosts/rankfile.h \
	src/launcher/hosts/rankmap.c src/launcher/hosts/rankmap.h \
	src/launcher/hosts/select.c src/launcher/hosts/select.h \
	src/launcher/hosts/select_drop.c \
	src/launcher/hosts/slurm.c src/launcher/hosts/slurm.h \
	src/launcher/iof/console.c src/launcher/iof/console.h \
	src/launcher/iof/linebuf.c src/launcher/iof/linebuf.h \
	src/launcher/iof/output_dir.c src/launcher/iof/output_dir.h \
	src/launcher/iof/stdin_reader.c src/launcher/iof/stdin_reader.h \
	src/launcher/iof/writer.c src/launcher/iof/writer.h \
	src/launcher/method/flux.c \
	src/launcher/method/launch.h \
	src/launcher/method/lsf.c \
	src/launcher/method/method.c src/launcher/method/method.h \
	src/launcher/method/nnodes.c \
	src/launcher/method/pbs.c \
	src/launcher/method/qrsh.c \
	src/launcher/method/remote_shell.c src/launcher/method/remote_shell.h \
	src/launcher/method/srun.c \
	src/launcher/method/ssh.c \
	src/launcher/os/initial_affinity.c src/launcher/os/initial_affinity.h \
	src/launcher/os/proc_stat.c src/launcher/os/proc_stat.h \
	src/launcher/os/process_limits.c src/launcher/os/process_limits.h \
	src/launcher/os/random_id.c src/launcher/os/random_id.h \
	src/launcher/os/session_dir.c src/launcher/os/session_dir.h \
	src/launcher/os/signals.c src/launcher/os/signals.h \
	src/launcher/os/spawn.c src/launcher/os/spawn.h \
	src/launcher/os/spawn_pool.c src/launcher/os/spawn_pool.h \
	src/launcher/os/subreaper.c src/launcher/os/subreaper.h \
	src/launcher/os/terminal.c src/launcher/os/terminal.h \
	src/launcher/overlay/child_launch.c src/launcher/overlay/child_launch.h \
	src/launcher/overlay/children.c src/launcher/overlay/children.h \
	src/launcher/overlay/daemon.c src/launcher/overlay/daemon.h \
	src/launcher/overlay/launch_error.c src/launcher/overlay/launch_error.h \
	src/launcher/overlay/launch_process.c src/launcher/overlay/launch_process.h \
	src/launcher/overlay/local_agent.c src/launcher/overlay/local_agent.h \
	src/launcher/overlay/parent.c src/launcher/overlay/parent.h \
	src/launcher/overlay/router.c src/launcher/overlay/router.h \
	src/launcher/proto/conn.c src/launcher/proto/conn.h \
	src/launcher/proto/credentials.c src/launcher/proto/credentials.h \
	src/launcher/proto/message.c src/launcher/proto/message.h \
	src/launcher/proto/rank_status.h \
	src/launcher/proto/routing.c src/launcher/proto/routing.h \
	src/launcher/spec/apps.c src/launcher/spec/apps.h \
	src/launcher/spec/jobspec.c src/launcher/spec/jobspec.h \
	src/launcher/spec/launch_plan.c src/launcher/spec/launch_plan.h \
	src/launcher/spec/stale_network.c src/launcher/spec/stale_network.h \
	src/launcher/stack/native_frames.c src/launcher/stack/native_frames.h \
	src/launcher/stack/dump.c src/launcher/stack/dump.h \
	src/launcher/stack/python_frames.c src/launcher/stack/python_frames.h \
	src/launcher/status/client.c src/launcher/status/client.h \
	src/launcher/status/gather.c src/launcher/status/gather.h \
	src/launcher/status/json.c src/launcher/status/json.h \
	src/launcher/status/report.c src/launcher/status/report.h \
	src/launcher/status/server.c src/launcher/status/server.h \
	src/launcher/status/stacks.c src/launcher/status/stacks.h \
	src/launcher/status/text.c src/launcher/status/text.h

LAUNCHER_LIBS = src/launcher/liblauncher.a src/runtime/libruntime.a src/affinity/libaffinity.a \
	src/driver/libdriver.a src/wire/libwire.a src/base/libbase.a -lutil

dist_man_MANS += man/cclrun.1 man/ccl-affinity.7
bin_PROGRAMS += bin/cclrun
bin_cclrun_SOURCES = src/launcher/main.c
bin_cclrun_LDADD = $(LAUNCHER_LIBS) $(PMIX_LIBS) $(HWLOC_LIBS)

# For tools that call those names. Only the user puts this directory on PATH.
INSTALL_HOOKS += install-compat-links
install-compat-links: uninstall-compat-links
	umask 022 && $(MKDIR_P) '$(DESTDIR)$(libdir)/ccl/compat' && \
	for name in mpirun mpiexec; do \
		$(LN_S) -r '$(DESTDIR)$(bindir)/cclrun' "$(DESTDIR)$(libdir)/ccl/compat/$$name" || exit; \
	done

UNINSTALL_HOOKS += uninstall-compat-links
uninstall-compat-links:
	rm -rf '$(DESTDIR)$(libdir)/ccl/compat'
