#include "runtime/pmi/name_service.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

static char replies[256];

/* "RANK:RESULT", and for a name that is found "=VALUE/PUBLISHER". */
static void on_reply(void *context, const struct name_reply *reply)
{
    static const char *const results[] = {"ok", "unknown", "duplicate", "late", "full"};
    char *end = strchr(replies, '\0');

    (void)context;
    end += sprintf(end, " %d:%s", reply->world_rank, results[reply->result]);
    if (reply->bytes > 0)
        sprintf(end, "=%.*s/%d", (int)reply->bytes, reply->value, reply->publisher);
}

static struct name_service service = {on_reply};

static const char *serve(struct name_request request)
{
    replies[0] = '\0';
    name_service_serve(&service, &request);
    return replies;
}

static const char *publish(int rank, const char *value, enum name_persistence persistence)
{
    return serve((struct name_request){NAME_PUBLISH, rank, 0, "key", value, strlen(value),
                                       .persistence = persistence});
}

static const char *ask(int rank, enum name_operation operation, bool waits)
{
    return serve((struct name_request){operation, rank, 7, "key", .waits = waits});
}

static void expect(const char *got, const char *wanted)
{
    ck_assert_str_eq(got, wanted);
}

START_TEST(a_name_has_one_value_until_it_is_unpublished)
{
    expect(ask(1, NAME_LOOKUP, false), " 1:unknown");
    expect(ask(2, NAME_LOOKUP, true), "");
    expect(ask(3, NAME_LOOKUP, true), "");
    expect(publish(0, "a", NAME_UNTIL_UNPUBLISHED), " 0:ok 2:ok=a/0 3:ok=a/0");
    expect(publish(1, "b", NAME_UNTIL_READ), " 1:duplicate");
    name_service_rank_exited(&service, 0);
    expect(ask(1, NAME_LOOKUP, false), " 1:ok=a/0");
    expect(ask(1, NAME_UNPUBLISH, false), " 1:unknown");
    expect(ask(1, NAME_UNPUBLISH_ANY, false), " 1:ok");
    expect(ask(1, NAME_UNPUBLISH_ANY, false), " 1:unknown");
    ck_assert_uint_eq(service.bytes, 0);
}
END_TEST

START_TEST(values_for_one_reader_are_read_in_order_and_never_by_a_cancelled_lookup)
{
    ask(3, NAME_LOOKUP, true);
    expect(ask(2, NAME_CANCEL, false), "");
    expect(ask(3, NAME_CANCEL, false), " 3:late");
    expect(publish(0, "a", NAME_UNTIL_READ), " 0:ok");
    expect(publish(1, "b", NAME_UNTIL_READ), " 1:ok");
    expect(ask(2, NAME_LOOKUP, true), " 2:ok=a/0");
    expect(ask(2, NAME_LOOKUP, true), " 2:ok=b/1");
    ask(2, NAME_LOOKUP, true);
    ask(3, NAME_LOOKUP, true);
    expect(publish(0, "c", NAME_UNTIL_READ), " 0:ok 2:ok=c/0");
    name_service_free(&service);
}
END_TEST

START_TEST(a_name_may_end_with_its_publisher)
{
    publish(0, "a", NAME_UNTIL_EXIT);
    name_service_rank_exited(&service, 1);
    expect(ask(2, NAME_LOOKUP, false), " 2:ok=a/0");
    name_service_rank_exited(&service, 0);
    expect(ask(2, NAME_LOOKUP, false), " 2:unknown");
}
END_TEST

START_TEST(a_rank_unpublishes_only_its_own_values)
{
    publish(0, "a", NAME_UNTIL_READ);
    publish(1, "b", NAME_UNTIL_READ);
    publish(1, "c", NAME_UNTIL_READ);
    publish(2, "d", NAME_UNTIL_READ);
    serve((struct name_request){NAME_PUBLISH, 2, .key = "other"});
    expect(ask(1, NAME_UNPUBLISH, false), " 1:ok");
    expect(ask(2, NAME_UNPUBLISH_ALL, false), " 2:ok");
    expect(ask(2, NAME_UNPUBLISH_ALL, false), " 2:ok");
    expect(ask(3, NAME_LOOKUP, false), " 3:ok=a/0");
    ck_assert_uint_eq(service.bytes, 0);
}
END_TEST

START_TEST(the_lookups_of_a_rank_end_with_it)
{
    ask(1, NAME_LOOKUP, true);
    ask(1, NAME_LOOKUP, true);
    ask(2, NAME_LOOKUP, true);
    name_service_rank_exited(&service, 1);
    expect(replies, " 1:unknown 1:unknown");
    expect(publish(0, "a", NAME_UNTIL_READ), " 0:ok 2:ok=a/0");
    ck_assert_uint_eq(service.bytes, 0);
}
END_TEST

START_TEST(its_memory_is_limited)
{
    struct name_request half = {NAME_PUBLISH, .key = "a", .bytes = NAME_SERVICE_LIMIT_BYTES / 2};
    char *value = calloc(1, half.bytes);

    half.value = value;
    expect(serve(half), " 0:ok");
    half.key = "b";
    expect(serve(half), " 0:full");
    name_service_free(&service);
    free(value);
}
END_TEST

SUITE(name_service, a_name_has_one_value_until_it_is_unpublished,
      values_for_one_reader_are_read_in_order_and_never_by_a_cancelled_lookup,
      a_name_may_end_with_its_publisher, a_rank_unpublishes_only_its_own_values,
      the_lookups_of_a_rank_end_with_it, its_memory_is_limited)
