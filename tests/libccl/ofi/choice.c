/* The choice of a provider among hosts, and of a domain on one, from lists that are made up. */
#include <stdlib.h>

#include "base/array.h"
#include "driver/ofi/select.h"
#include "ofi/provider.h"
#include "support/suite.h"

static const char *const HOSTS[] = {"a", "b", "c"};

/* The provider, or the error. */
static const char *choose(const char *a, const char *b, const char *c)
{
    static char chosen[PROVIDER_NAME_BYTES];
    static struct error error;
    const char *texts[] = {a, b, c};
    struct provider_list lists[3] = {0};

    for (int i = 0; i < 3; i++)
        memcpy(lists[i].text, texts[i], strnlen(texts[i], sizeof lists[i].text));
    return provider_choose(lists, HOSTS, 3, chosen, &error) == 0 ? chosen : error.text;
}

START_TEST(the_best_common_provider_is_chosen)
{
    ck_assert_str_eq(choose("efa verbs;ofi_rxm tcp ", "verbs;ofi_rxm tcp ", "verbs;ofi_rxm "),
                     "verbs;ofi_rxm");
    ck_assert_str_eq(choose("net tcp;ofi_rxm ", "tcp tcp;ofi_rxm ", "net tcp;ofi_rxm "), "net");
    ck_assert_str_eq(choose("tcp tcp;ofi_rxm ", "tcp;ofi_rxm ", "tcp;ofi_rxm "), "tcp;ofi_rxm");
}
END_TEST

START_TEST(a_fast_nic_is_not_skipped_silently)
{
    ck_assert_str_eq(choose("tcp ", "cxi tcp ", "tcp "),
                     "libfabric: the hosts have no fast provider in common, though some have one\n"
                     "a and 1 more: tcp\nb: cxi tcp\n"
                     "to run over TCP instead, set FI_PROVIDER=tcp,net");
}
END_TEST

START_TEST(hosts_with_nothing_in_common_are_listed)
{
    char endless[300] = "";

    ck_assert_str_eq(choose("tcp ", "sockets ", "shm "),
                     "libfabric: the hosts have no provider in common\n"
                     "a: tcp\nb: sockets\nc: shm");
    memset(endless, 'x', sizeof endless - 1);
    assert_contains(choose(endless, "", endless), "no provider in common");
}
END_TEST

START_TEST(why_a_host_has_no_provider_comes_first)
{
    ck_assert_str_eq(choose("tcp ", "!no library", "!no library"),
                     "libfabric: on b and 1 more: no library");
}
END_TEST

static struct fabric_domain domains[] = {
    {"efa", "efa_1-rdm"},       {"efa", "efa_10-rdm"},       {"efa", "efa_2-rdm"},
    {"net", "eth0", "fe80::1"}, {"net", "eth0", "10.0.0.1"}, {"net", "eth1", "10.1.0.1"},
    {"net", "lo", "127.0.0.1"},
};

static long pick(struct fabric_request request)
{
    struct fabric_list list = {.domains = domains, .count = ARRAY_LENGTH(domains)};
    struct error error;
    const struct fabric_domain *domain = fabric_choose(&list, &request, &error);

    return domain ? domain - domains : -1;
}

START_TEST(a_rank_takes_its_own_nic_or_else_the_nearest)
{
    struct fabric_request request = {"efa"};

    CPU_SET(0, &domains[0].near_cpus);
    CPU_SET(8, &domains[1].near_cpus);
    CPU_SET(8, &domains[2].near_cpus);
    CPU_SET(8, &request.cpus);
    for (request.turn = 0; request.turn < 4; request.turn++)
        ck_assert_int_eq(pick(request), 1 + request.turn % 2);
    request.nic = "efa_1";
    ck_assert_int_eq(pick(request), 0);
    request.nic = "mlx5_0";
    ck_assert_int_eq(pick(request), 1);
    for (int nic = 0; nic < 2; nic++) {
        setenv("CCLRUN_NIC", nic ? "efa_2" : "efa_1", 1);
        ck_assert_int_eq(pick(fabric_request(request.provider, NULL, 0)), nic ? 2 : 0);
    }
    ck_assert_int_eq(pick((struct fabric_request){"cxi"}), -1);
}
END_TEST

#define VERBS(name, inactive, kind, gigabits)                                               \
    {                                                                                       \
        "verbs;ofi_rxm", name, .link = { inactive, LINK_LAYER_##kind, gigabits##000000000 } \
    }

/* The domains that four ranks take, or the error. */
static const char *take_turns(struct fabric_request request)
{
    static struct fabric_domain mixed[] = {
        VERBS("roce-a", false, ETHERNET, 800),
        VERBS("mlx5_0", false, INFINIBAND, 400),
        VERBS("mlx5_0-xrc", false, INFINIBAND, 400),
        VERBS("mlx5_1", false, INFINIBAND, 100),
        VERBS("mlx5_2", true, INFINIBAND, 800),
        VERBS("mlx5_3", false, INFINIBAND, 400),
        {"cxi", "cxi0", .link = {true, LINK_LAYER_SLINGSHOT}},
        {"efa", "efa_0-rdm", .link = {false, LINK_LAYER_EFA}},
        {"tcp", "eth0"},
    };
    static struct error text;
    struct fabric_list list = {.domains = mixed, .count = ARRAY_LENGTH(mixed)};

    text = (struct error){""};
    request.provider = request.provider ?: "verbs;ofi_rxm";
    for (const struct fabric_domain *domain;
         request.turn < 4 && (domain = fabric_choose(&list, &request, &text)); request.turn++)
        error_append(&text, "%s ", domain->name);
    return text.text;
}

START_TEST(ranks_take_only_active_nics_of_the_best_link_and_each_nics_first_domain)
{
    const char *best = "mlx5_0 mlx5_3 mlx5_0 mlx5_3 ";

    ck_assert_str_eq(take_turns((struct fabric_request){0}), best);
    ck_assert_str_eq(take_turns((struct fabric_request){.nic = "mlx5_2"}), best);
    ck_assert_str_eq(take_turns((struct fabric_request){.nic = "roce"}), best);
    ck_assert_str_eq(take_turns((struct fabric_request){.nic = "mlx5_0"}),
                     "mlx5_0 mlx5_0 mlx5_0 mlx5_0 ");
    ck_assert_str_eq(take_turns((struct fabric_request){"cxi"}),
                     "this host has no active NIC for provider cxi");
}
END_TEST

START_TEST(a_list_of_nics_is_followed_or_refused)
{
    setenv("CCL_NICS", "mlx5_1,roce-a", 1);
    ck_assert_str_eq(take_turns(fabric_request("verbs;ofi_rxm", NULL, 0)),
                     "roce-a mlx5_1 roce-a mlx5_1 ");
    ck_assert_str_eq(take_turns((struct fabric_request){.nic = "mlx5_0", .nic_list = "mlx5_1"}),
                     "mlx5_1 mlx5_1 mlx5_1 mlx5_1 ");
    assert_contains(take_turns((struct fabric_request){"efa", .nic_list = "efa_0"}), "efa_0-rdm ");
    assert_contains(take_turns((struct fabric_request){.nic_list = "mlx5_0,mlx5_2"}),
                    "names 'mlx5_2', but provider verbs;ofi_rxm has no active NIC of that name");
    assert_contains(take_turns((struct fabric_request){.nic_list = "mlx5"}), "names 'mlx5', but");
    assert_contains(take_turns((struct fabric_request){"tcp", .nic_list = "eth0"}),
                    "names 'eth0', but provider tcp");
}
END_TEST

START_TEST(tcp_takes_the_named_interface_or_else_the_one_that_reached_the_peers)
{
    ck_assert_int_eq(pick((struct fabric_request){"tcp", .turn = 1}), 4);
    ck_assert_int_eq(pick((struct fabric_request){"tcp", .address = "10.1.0.1"}), 5);
    ck_assert_int_eq(pick((struct fabric_request){"tcp", .address = "127.0.1.1"}), 6);
    ck_assert_int_eq(pick((struct fabric_request){"tcp", "eth0", "10.1.0.1"}), 4);
    ck_assert_int_eq(pick((struct fabric_request){"tcp", "eth", "10.1.0.1"}), -1);
}
END_TEST

SUITE(choice, the_best_common_provider_is_chosen, a_fast_nic_is_not_skipped_silently,
      hosts_with_nothing_in_common_are_listed, why_a_host_has_no_provider_comes_first,
      a_rank_takes_its_own_nic_or_else_the_nearest,
      ranks_take_only_active_nics_of_the_best_link_and_each_nics_first_domain,
      a_list_of_nics_is_followed_or_refused,
      tcp_takes_the_named_interface_or_else_the_one_that_reached_the_peers)
