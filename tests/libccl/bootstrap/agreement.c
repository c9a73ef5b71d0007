/* A model checker for the agreement: it visits every state of one shrink of a small communicator,
 * with any order of events, deaths, failed attempts, a partition, and publications that come late
 * or are lost with their rank. CCLTEST_EXHAUSTIVE=1 adds larger models, which take most of a
 * minute. */
#include "bootstrap/agreement.h"

#include <stdlib.h>

#include "base/array.h"
#include "support/suite.h"

enum {
    MAX_RANKS = 5,
    PUBLICATION_BYTES = sizeof(struct agreement_header) +
                        MAX_RANKS * (sizeof(struct agreement_member) + sizeof(char)),
    STATE_BYTES = offsetof(struct agreement, header) + PUBLICATION_BYTES,
};

enum age {
    LATEST,
    PREVIOUS,
    LAST_BEFORE_PARTITION,
    AGE_COUNT,
};

struct model {
    int size, fan_out;
    int deaths, failed_attempts;
    bool has_partition, has_arbiter;
    bool is_partial;   /* publications cross the partition, so that no side need be able to go on */
    unsigned excluded; /* sets of ranks are bits */
    int excluding;     /* the one rank that knows of those, or -1 for all */
};

struct rank {
    char state[STATE_BYTES];
    char published[AGE_COUNT][PUBLICATION_BYTES];
    bool has_entered, is_dead;
    unsigned vote; /* the members, and above them the retries */
};

struct world {
    struct rank ranks[MAX_RANKS];
    int deaths, failed_attempts;
    unsigned cut; /* the ranks beyond the partition; an arbiter is on the other side */
};

static struct model model;
static struct agreement *self; /* of the rank that acts */
static uint64_t *seen;
static size_t seen_count, seen_capacity, decided_count;

static bool insert(uint64_t hash)
{
    size_t slot = hash & (seen_capacity - 1);

    while (seen[slot] && seen[slot] != hash)
        slot = (slot + 1) & (seen_capacity - 1);

    bool is_new = !seen[slot];
    seen[slot] = hash;
    seen_count += is_new;
    return is_new;
}

static void grow(void)
{
    uint64_t *old = seen;
    size_t old_capacity = seen_capacity;

    seen_capacity = 2 * old_capacity ?: 1024;
    seen = calloc(seen_capacity, sizeof *seen);
    ck_assert_ptr_nonnull(seen);
    seen_count = 0;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            insert(old[i]);
    free(old);
}

static bool is_new(const struct world *world)
{
    uint64_t hash = 0, word;

    for (size_t at = 0; at + sizeof word <= sizeof *world; at += sizeof word) {
        memcpy(&word, (const char *)world + at, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    }
    if (2 * seen_count >= seen_capacity)
        grow();
    return insert((hash + world->cut) * UINT64_C(0x9e3779b97f4a7c15) ?: 1);
}

static void load(const struct world *world, int rank)
{
    memcpy(self, world->ranks[rank].state, STATE_BYTES);
}

static void publish(struct rank *rank)
{
    if (!self->must_publish)
        return;
    memcpy(rank->published[PREVIOUS], rank->published[LATEST], PUBLICATION_BYTES);
    memcpy(rank->published[LATEST], &self->header, PUBLICATION_BYTES);
    self->must_publish = false;
}

static bool is_running(void)
{
    return self->header.phase == AGREEMENT_RUNNING;
}

static void give_up(void)
{
    agreement_fail(self, &(struct agreement_failure){1});
}

/* What bootstrap/shrink.c does by itself after any event. */
static void store(struct world *world, int index)
{
    struct rank *rank = &world->ranks[index];

    if (is_running() && self->stage == ROUND_NOT_BEGUN)
        agreement_begin_round(self, &(char){(char)('a' + index)}, 1);
    if (is_running() && self->stage == ROUND_AWAITING_QUORUM && !model.has_arbiter &&
        !agreement_may_get_majority(self))
        give_up();
    publish(rank);
    self->view_count = 0;
    memcpy(rank->state, self, STATE_BYTES);
}

static void enter(struct world *world, int rank)
{
    load(world, rank);
    agreement_begin(self, true);
    for (int other = 0; other < model.size; other++)
        if (model.excluded >> other & 1 && (model.excluding < 0 || model.excluding == rank))
            agreement_note(self, other, MEMBER_EXCLUDED);
    world->ranks[rank].has_entered = true;
    store(world, rank);
}

static void vote(struct world *world, int rank)
{
    const char *entries = agreement_payload(self);
    unsigned members = 0;

    for (int other = 0; other < model.size; other++) {
        bool is_member = self->members[other].state == MEMBER_PRESENT;

        if (entries[other] != (is_member ? 'a' + other : 0))
            ck_abort_msg("rank %d has a wrong entry for rank %d", rank, other);
        members |= (unsigned)is_member << other;
    }
    world->ranks[rank].vote = members | self->header.retries << MAX_RANKS;
    agreement_vote(self);
    store(world, rank);
}

static void observe(struct world *world, int rank, int peer, enum contact contact, enum age age)
{
    static struct {
        struct agreement_header header;
        char rest[PUBLICATION_BYTES + sizeof(struct agreement_failure)];
    } copy;

    memcpy(&copy, world->ranks[peer].published[age], PUBLICATION_BYTES);
    load(world, rank);
    agreement_observe(self, peer, contact, &copy,
                      sizeof copy.header + (size_t)model.size * sizeof(struct agreement_member) +
                          copy.header.payload_bytes);
    store(world, rank);
}

static enum agreement_phase phase_of(const struct world *world, int rank)
{
    struct agreement_header header;

    memcpy(&header, world->ranks[rank].published[LATEST], sizeof header);
    return header.phase;
}

static bool is_cut(const struct world *world, int one, int other)
{
    return (world->cut >> one ^ world->cut >> other) & 1;
}

static bool has_decided(const struct world *world, int rank)
{
    return !world->ranks[rank].is_dead && phase_of(world, rank) == AGREEMENT_DECIDED;
}

static bool is_within_side(const struct world *world, int rank)
{
    unsigned side = world->cut >> rank & 1 ? world->cut : ~world->cut;

    return !(world->ranks[rank].vote & ~side & ((1U << MAX_RANKS) - 1));
}

static void check_safety(const struct world *world)
{
    for (int one = 0; one < model.size; one++)
        for (int other = 0; has_decided(world, one) && other < one; other++) {
            if (!has_decided(world, other) || world->ranks[one].vote == world->ranks[other].vote)
                continue;
            if (!is_cut(world, one, other))
                ck_abort_msg("ranks %d and %d disagree", one, other);
            if (is_within_side(world, one) && is_within_side(world, other))
                ck_abort_msg("ranks %d and %d go on across the partition %#x", one, other,
                             world->cut);
        }
}

/* Nothing more happens without another fault. The arbiter ends the ranks that are cut off. */
static void check_end(const struct world *world)
{
    int majority_count = 0;

    for (int rank = 0; rank < model.size; rank++)
        majority_count += world->cut >> rank & 1 ? -1 : !world->ranks[rank].is_dead;
    for (int rank = 0; rank < model.size; rank++) {
        bool is_cut_off = world->cut >> rank & 1;
        bool must_decide = !is_cut_off && world->failed_attempts <= AGREEMENT_MAX_RETRIES &&
                           (model.has_arbiter || !world->cut || majority_count > 0) &&
                           !(model.excluded && world->cut);

        if (world->ranks[rank].is_dead || model.excluded >> rank & 1 ||
            (model.is_partial && world->cut) || (model.has_arbiter && is_cut_off))
            continue;
        if (phase_of(world, rank) < AGREEMENT_DECIDED)
            ck_abort_msg("rank %d hangs", rank);
        if (must_decide && !has_decided(world, rank))
            ck_abort_msg("rank %d fails", rank);
        if (has_decided(world, rank) &&
            (!(world->ranks[rank].vote >> rank & 1) || world->ranks[rank].vote & model.excluded))
            ck_abort_msg("rank %d has the wrong members", rank);
        decided_count += has_decided(world, rank);
    }
}

static void visit(const struct world *world);

/* Returns whether it differs, and leaves it as it was. */
static bool branch(const struct world *world, struct world *next)
{
    /* The padding is zeroed, and copied. */
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    bool differs = memcmp(world->ranks, next->ranks, sizeof world->ranks) != 0;

    if (differs)
        visit(next);
    memcpy(next, world, sizeof *next);
    return differs;
}

/* A rank that has returned may also have destroyed the communicator. */
static bool try_hearing(const struct world *world, struct world *next, int rank, int peer)
{
    bool is_dead = world->ranks[peer].is_dead, has_moved = false;
    enum contact contact = is_cut(world, rank, peer) ? CONTACT_SILENT
                           : is_dead                 ? CONTACT_ENDED
                                                     : CONTACT_REACHED;

    for (enum age age = LATEST; age < AGE_COUNT; age++) {
        if ((age == LAST_BEFORE_PARTITION) != (contact == CONTACT_SILENT && !model.is_partial))
            continue;
        observe(next, rank, peer, contact, age);
        has_moved |= branch(world, next);
    }
    if (contact == CONTACT_REACHED && phase_of(world, peer) > AGREEMENT_RUNNING) {
        observe(next, rank, peer, CONTACT_ENDED, LATEST);
        branch(world, next);
    }
    return has_moved;
}

static bool try_steps(const struct world *world, struct world *next, int rank)
{
    int peers[AGREEMENT_MAX_WATCHED];
    bool has_moved = false;

    load(world, rank);
    for (int i = 0, count = agreement_list_watched(self, peers); i < count; i++)
        has_moved |= try_hearing(world, next, rank, peers[i]);
    for (int lost = 0; model.has_arbiter && lost < model.size; lost++) {
        if (world->cut >> rank & 1 || !(world->cut >> lost & 1))
            continue;
        load(world, rank);
        agreement_note(self, lost, MEMBER_ENDED);
        store(next, rank);
        has_moved |= branch(world, next);
    }
    load(world, rank);
    if (self->stage != ROUND_COMPLETE)
        return has_moved;
    vote(next, rank);
    branch(world, next);
    if (world->failed_attempts < model.failed_attempts) {
        load(world, rank);
        if (!agreement_retry(self))
            give_up();
        store(next, rank);
        next->failed_attempts++;
        branch(world, next);
    }
    return true;
}

static void visit(const struct world *world) /* NOLINT(misc-no-recursion) */
{
    struct world next;
    bool has_moved = false;

    if (!is_new(world))
        return;
    check_safety(world);
    memcpy(&next, world, sizeof next);
    for (int rank = 0; rank < model.size; rank++) {
        if (world->ranks[rank].is_dead)
            continue;
        if (!world->ranks[rank].has_entered && !(model.excluded >> rank & 1)) {
            enter(&next, rank);
            has_moved |= branch(world, &next);
        } else if (phase_of(world, rank) == AGREEMENT_RUNNING) {
            has_moved |= try_steps(world, &next, rank);
        }
        if (world->deaths < model.deaths) {
            next.deaths++;
            next.ranks[rank].is_dead = true;
            branch(world, &next);
        }
    }
    for (struct rank *rank = next.ranks; rank < next.ranks + model.size; rank++)
        memcpy(rank->published[LAST_BEFORE_PARTITION], rank->published[LATEST], PUBLICATION_BYTES);
    for (next.cut = 1; model.has_partition && !world->cut && next.cut < (1U << model.size) - 1;
         next.cut++)
        visit(&next);
    if (!has_moved)
        check_end(world);
}

static void explore(struct model given)
{
    struct agreement_config config = {0, given.size, given.fan_out, 1, given.has_arbiter};
    struct world world;

    model = given;
    self = agreement_create(&config);
    ck_assert_ptr_nonnull(self);
    memset(&world, 0, sizeof world);
    for (int rank = 0; rank < model.size; rank++) {
        self->config.rank = rank;
        memcpy(world.ranks[rank].state, self, STATE_BYTES);
    }
    decided_count = 0;
    visit(&world);
    ck_assert_uint_gt(decided_count, 0);
    if (getenv("CCLTEST_EXHAUSTIVE"))
        fprintf(stderr, "%d ranks: %zu states\n", model.size, seen_count);
    free(seen);
    free(self);
    seen = NULL;
    seen_count = seen_capacity = 0;
}

static void explore_each(const struct model *models, size_t count, size_t quick_count)
{
    for (size_t i = 0; i < (getenv("CCLTEST_EXHAUSTIVE") ? count : quick_count); i++)
        explore(models[i]);
}

START_TEST(survivors_agree_whoever_dies_and_whenever)
{
    static const struct model MODELS[] = {{1, 2},
                                          {2, 2, .deaths = 1},
                                          {3, 2, .deaths = 2},
                                          {3, 1, .deaths = 2},
                                          {4, 2, .deaths = 1},
                                          {4, 3, .deaths = 1},
                                          {4, 2, .deaths = 3},
                                          {5, 2, .deaths = 1}};

    explore_each(MODELS, ARRAY_LENGTH(MODELS), 5);
}
END_TEST

START_TEST(a_failed_attempt_is_repeated_once)
{
    static const struct model MODELS[] = {{2, 2, 1, .failed_attempts = 2},
                                          {3, 2, 0, .failed_attempts = 2},
                                          {3, 2, 1, .failed_attempts = 2},
                                          {4, 2, 1, .failed_attempts = 1}};

    explore_each(MODELS, ARRAY_LENGTH(MODELS), 2);
}
END_TEST

START_TEST(only_a_majority_goes_on_after_a_partition)
{
    static const struct model MODELS[] = {{2, 2, 1, .has_partition = true},
                                          {3, 2, 1, .has_partition = true},
                                          {3, 2, 0, .has_partition = true, .is_partial = true},
                                          {4, 2, 0, .has_partition = true},
                                          {3, 2, 1, .has_partition = true, .is_partial = true}};

    explore_each(MODELS, ARRAY_LENGTH(MODELS), 3);
}
END_TEST

START_TEST(only_the_side_of_the_arbiter_goes_on)
{
    static const struct model MODELS[] = {{2, 2, 1, .has_partition = true, .has_arbiter = true},
                                          {3, 2, 0, .has_partition = true, .has_arbiter = true},
                                          {3, 2, 1, .has_partition = true, .has_arbiter = true},
                                          {4, 2, 0, .has_partition = true, .has_arbiter = true}};

    explore_each(MODELS, ARRAY_LENGTH(MODELS), 2);
}
END_TEST

START_TEST(excluded_ranks_are_left_out)
{
    static const struct model MODELS[] = {
        {3, 2, 1, .excluded = 3, .excluding = -1},
        {3, 2, 1, .has_partition = true, .excluded = 1, .excluding = -1},
        {3, 2, 1, .has_partition = true, .has_arbiter = true, .excluded = 2, .excluding = -1},
        {4, 3, 0, .excluded = 8, .excluding = 1},
        {5, 2, 1, .excluded = 2, .excluding = -1}};

    explore_each(MODELS, ARRAY_LENGTH(MODELS), 4);
}
END_TEST

START_TEST(every_member_has_one_place_in_the_tree)
{
    enum {
        SIZE = 400
    };
    int parents[SIZE] = {0}, claimed[SIZE] = {0};

    for (int rank = 1; rank < SIZE; rank += 1 + (rank % 7 == 6)) {
        self = agreement_create(&(struct agreement_config){rank, SIZE, AGREEMENT_FAN_OUT});
        agreement_begin(self, false);
        for (int gone = 0; gone < SIZE; gone += 7)
            agreement_note(self, gone, MEMBER_ENDED);
        parents[rank] = self->parent + 1;
        for (int i = 0; i < self->child_count; i++) {
            ck_assert_int_eq(claimed[self->children[i]], 0);
            claimed[self->children[i]] = rank + 1;
        }
        ck_assert((self->parent < 0) == (rank == 1));
        free(self);
    }
    ck_assert_mem_eq(parents, claimed, sizeof parents);
}
END_TEST

SUITE(agreement, survivors_agree_whoever_dies_and_whenever, a_failed_attempt_is_repeated_once,
      only_a_majority_goes_on_after_a_partition, only_the_side_of_the_arbiter_goes_on,
      excluded_ranks_are_left_out, every_member_has_one_place_in_the_tree)
