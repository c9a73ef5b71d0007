#include "launcher/method/method.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/suite.h"

#define ENVIRONMENT(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NODES "SLURM_JOB_NODELIST=far[1-3]"

/* Such as "slurm a*2 b*1 local", or the error. */
static const char *host_selection_of(struct options options, const char *const *environment)
{
    static struct error result;
    struct host_selection selection;

    if (method_select_hosts(&selection, &options, environment, &result) == 0) {
        FILE *out = fmemopen(result.text, sizeof result.text, "w");

        fputs(selection.allocated_by == &METHOD_SRUN ? "slurm" : "ssh", out);
        for (int i = 0; i < selection.count; i++) {
            fprintf(out, " %s", selection.hosts[i].name);
            if (selection.ranks.slots)
                fprintf(out, "*%d", selection.ranks.slots[i]);
            fputs(selection.hosts[i].is_local ? " local" : "", out);
        }
        fclose(out);
    }
    host_selection_free(&selection);
    return result.text;
}

static const char *default_selection(const char *const *environment)
{
    return host_selection_of((struct options){0}, environment);
}

START_TEST(the_allocation_gives_hosts_and_tasks)
{
    ck_assert_str_eq(
        default_selection(ENVIRONMENT(NODES, "SLURM_TASKS_PER_NODE=2(x2),1", "SLURMD_NODENAME=far2",
                                      "PBS_NODEFILE=/missing")),
        "slurm far1*2 far2*2 local far3*1");
}

START_TEST(tasks_that_the_job_did_not_ask_for_do_not_count)
{
#define BY_CPU NODES, "SLURM_TASKS_PER_NODE=64(x3)", "SLURM_JOB_CPUS_PER_NODE=64(x3)"
    ck_assert_str_eq(default_selection(ENVIRONMENT(BY_CPU)), "slurm far1 far2 far3");
    ck_assert_str_eq(default_selection(ENVIRONMENT(BY_CPU, "SLURM_NTASKS=192")),
                     "slurm far1*64 far2*64 far3*64");
    ck_assert_str_eq(
        default_selection(ENVIRONMENT(NODES, "SLURM_TASKS_PER_NODE=1", "SLURM_NTASKS=1",
                                      "SLURM_STEP_NODELIST=far1", "SLURM_STEP_NUM_TASKS=1")),
        "slurm far1 far2 far3");
}

START_TEST(one_of_several_tasks_and_a_rank_stay_on_their_host)
{
    char alone[sizeof(struct error)];

    snprintf(alone, sizeof alone, "%s", default_selection(ENVIRONMENT("A=1")));
    assert_contains(alone, " local");
    ck_assert_str_eq(default_selection(ENVIRONMENT(NODES, "SLURM_STEP_NUM_TASKS=3")), alone);
    ck_assert_str_eq(
        default_selection(ENVIRONMENT(NODES, "PBS_NODEFILE=/missing", "CCLRUN_SET=RANK")), alone);
    ck_assert_str_eq(
        default_selection(ENVIRONMENT(NODES, "SLURM_STEP_NUM_TASKS=3", "SLURM_PTY_PORT=1")),
        "slurm far1 far2 far3");
}

START_TEST(named_hosts_choose_within_the_allocation_or_leave_it)
{
    const char *const *inside =
        ENVIRONMENT(NODES, "SLURM_TASKS_PER_NODE=1,2,3", "SLURMD_NODENAME=far1");

    ck_assert_str_eq(host_selection_of((struct options){.hosts = "FAR3,localhost"}, inside),
                     "slurm far3*3 far1*1 local");
    ck_assert_str_eq(
        host_selection_of((struct options){.hosts = "far2:5,far3", .rank_count = 4}, inside),
        "slurm far2*5");
    ck_assert_str_eq(host_selection_of((struct options){.hosts = "far2,far9"}, inside),
                     "ssh far2 far9");
}

START_TEST(lsf_and_grid_engine_give_hosts_and_slots)
{
    static const char lines[] = "far1.x 2 q@far1.x UNDEFINED\nfar2.x 1 q@far2.x UNDEFINED\n";
    int file = memfd_create("hosts", 0);
    char of_lsf[64];
    char of_grid_engine[64];

    ck_assert_int_eq(write(file, lines, strlen(lines)), strlen(lines));
    snprintf(of_lsf, sizeof of_lsf, "LSB_DJOB_HOSTFILE=/proc/self/fd/%d", file);
    snprintf(of_grid_engine, sizeof of_grid_engine, "PE_HOSTFILE=/proc/self/fd/%d", file);
    ck_assert_str_eq(default_selection(ENVIRONMENT(of_lsf)), "ssh far1.x*2 far2.x*1");
    ck_assert_str_eq(default_selection(ENVIRONMENT(of_lsf, "LSB_MCPU_HOSTS=a 3")), "ssh a*3");
    ck_assert_str_eq(default_selection(ENVIRONMENT(of_grid_engine)), "ssh far1.x*2 far2.x*1");
    ck_assert_str_eq(
        host_selection_of((struct options){.hosts = "far2"}, ENVIRONMENT(of_grid_engine)),
        "ssh far2.x*1");
    ck_assert_str_eq(host_selection_of((struct options){.hosts = "far2"},
                                       ENVIRONMENT("PE_HOSTFILE=/missing", "LSB_MCPU_HOSTS=a")),
                     "ssh far2");
    assert_contains(
        default_selection(ENVIRONMENT(of_lsf, of_grid_engine, "FLUX_URI=x", "CCLRUN_SET=RANK")),
        " local");
    assert_contains(default_selection(ENVIRONMENT("PE_HOSTFILE=/missing")), "PE_HOSTFILE: cannot");
    assert_contains(default_selection(ENVIRONMENT("LSB_MCPU_HOSTS=a")), "LSB_MCPU_HOSTS: no ");
    close(file);
}

/* Of far1 to far3 without the second: each host's ranks. */
static const char *ranks_after_a_loss(struct options options)
{
    static struct error result;
    struct host_selection selection;
    struct job_host hosts[2] = {{.rank_count = 1}, {.rank_count = 1}};
    int ranks[8];

    ck_assert_int_eq(method_select_hosts(&selection, &options, ENVIRONMENT("A=1"), &result), 0);
    ck_assert_int_eq(host_selection_drop(&selection, (bool[]){false, true, false}, &result), 0);
    ck_assert_int_eq(rankmap_assign(hosts, selection.count, &selection.ranks, &result), 0);
    result.text[0] = '\0';
    for (int i = 0; i < 2; i++) {
        job_host_list_ranks(&hosts[i], job_hosts_ranks_before(hosts, i), ranks);
        error_append(&result, "%s:%s;", selection.hosts[i].name,
                     numlist_abridge(ranks, (size_t)hosts[i].rank_count).text);
    }
    rankmap_free(hosts);
    host_selection_free(&selection);
    return result.text;
}

START_TEST(hosts_keep_their_numbers_of_ranks_when_one_is_dropped)
{
    ck_assert_str_eq(ranks_after_a_loss((struct options){.hosts = "far[1-3]"}), "far1:0;far3:1;");
    ck_assert_str_eq(ranks_after_a_loss((struct options){7, .hosts = "far[1-3]"}),
                     "far1:0-2;far3:3-4;");
    ck_assert_str_eq(ranks_after_a_loss((struct options){5, 2, .hosts = "far[1-4]"}),
                     "far1:0-1;far3:2;");
    ck_assert_str_eq(ranks_after_a_loss((struct options){.hosts = "far1:1,far2:2,far3:3"}),
                     "far1:0;far3:1-3;");
    ck_assert_str_eq(ranks_after_a_loss(
                         (struct options){6, .hosts = "far[1-3]", .rank_order = RANK_ORDER_CYCLIC}),
                     "far1:0,2;far3:1,3;");
}

static const char *method_of(struct options options, const char *const *environment)
{
    struct host_selection selection;
    struct error error;

    ck_assert_int_eq(method_select_hosts(&selection, &options, environment, &error), 0);

    const struct launch_method *method = method_choose(&options, &selection);
    host_selection_free(&selection);
    ck_assert_ptr_eq(method_find(method->name), method);
    return method->name;
}

START_TEST(the_method_follows_the_options)
{
    const char *const *inside = ENVIRONMENT(NODES);

    ck_assert_str_eq(method_of((struct options){0}, ENVIRONMENT("A=1")), "ssh");
    ck_assert_str_eq(method_of((struct options){.launcher = LAUNCHER_SLURM}, inside), "srun");
    ck_assert_str_eq(method_of((struct options){.launcher = LAUNCHER_SSH}, inside), "ssh");
    ck_assert_str_eq(method_of((struct options){.ssh_command = "rsh"}, inside), "ssh");
    ck_assert_str_eq(method_of((struct options){.node_count = 2}, inside), "--nnodes");
    ck_assert_str_eq(host_selection_of((struct options){.node_count = 2}, inside),
                     "ssh node-0 local node-1");
}

START_TEST(bad_variables_are_named)
{
    static const char *const cases[][2] = {
        {"SLURM_TASKS_PER_NODE=2(x2)", "does not fit the allocation's 3 nodes"},
        {"SLURM_TASKS_PER_NODE=2(x3),1", "does not fit"},
        {"SLURM_TASKS_PER_NODE=2(x99999999999999999999)", "does not fit"},
        {"SLURM_TASKS_PER_NODE=2(x3", "'2(x3' is not a list of counts"},
        {"SLURM_TASKS_PER_NODE=2(x3),", "is not a list of counts"},
        {"SLURM_TASKS_PER_NODE=5000(x3)", "limit of 4096"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *result = default_selection(ENVIRONMENT(NODES, cases[i][0]));

        assert_contains(result, "SLURM_TASKS_PER_NODE: ");
        assert_contains(result, cases[i][1]);
    }
    assert_contains(default_selection(ENVIRONMENT("SLURM_JOB_NODELIST=n[1")),
                    "SLURM_JOB_NODELIST: 'n[1'");
    assert_contains(default_selection(ENVIRONMENT("PBS_NODEFILE=/missing")),
                    "PBS_NODEFILE: cannot read");
}

START_TEST(too_many_ranks_are_refused_before_any_host_is_asked)
{
    assert_contains(
        host_selection_of((struct options){.hosts = "far[1-300]", .ranks_per_host = 4096},
                          ENVIRONMENT("A=1")),
        "1228800 ranks are past the limit of 1048576");
}

SUITE(host_selection, lsf_and_grid_engine_give_hosts_and_slots, the_method_follows_the_options,
      hosts_keep_their_numbers_of_ranks_when_one_is_dropped, the_allocation_gives_hosts_and_tasks,
      tasks_that_the_job_did_not_ask_for_do_not_count,
      one_of_several_tasks_and_a_rank_stay_on_their_host,
      named_hosts_choose_within_the_allocation_or_leave_it, bad_variables_are_named,
      too_many_ranks_are_refused_before_any_host_is_asked)
