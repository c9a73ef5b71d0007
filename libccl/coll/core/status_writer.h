/* Writes this process's record in its agent's status region (wire/status_shm.h). Under another
 * launcher there is no region, and all of this does nothing. Ranks here are those of the job, and
 * -1 is none. */
#ifndef COLL_CORE_STATUS_WRITER_H
#define COLL_CORE_STATUS_WRITER_H

#include "wire/signature.h"
#include "wire/status_shm.h"

/* What a communicator writes its calls with. */
struct status_writer {
    struct status_comm_entry *comm_entry; /* NULL without one */
    _Atomic int32_t *newest_comm_entry;
    int comm_entry_index;
};

/* Maps the region, the first time that it is called. Taking an entry does too. */
void status_attach(void);

void status_take_comm_entry(struct status_writer *writer, uint64_t comm_id, int comm_size);
void status_free_comm_entry(struct status_writer *writer);

/* The entry is the parent's. Safe in a fork handler. */
static inline void status_disown(struct status_writer *writer)
{
    writer->comm_entry = NULL;
}

static inline void status_write_call(struct status_call *call, struct signature signature,
                                     uint64_t sequence)
{
    atomic_store_explicit(&call->sequence, STATUS_HALF_WRITTEN, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&call->form, signature.form, memory_order_relaxed);
    atomic_store_explicit(&call->count, signature.count, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&call->sequence, sequence, memory_order_relaxed);
}

static inline void status_begin_call(struct status_writer *writer, struct signature signature,
                                     uint64_t sequence)
{
    struct status_comm_entry *comm_entry = writer->comm_entry;

    if (!comm_entry)
        return;

    uint64_t begun = atomic_load_explicit(&comm_entry->begun, memory_order_relaxed);
    uint32_t index = CALL_TRAITS[signature_kind(signature)].is_p2p ? STATUS_COLLECTIVES + begun % 2
                                                                   : sequence % STATUS_COLLECTIVES;

    status_write_call(&comm_entry->calls[index], signature, sequence);
    atomic_store_explicit(&comm_entry->newest_call, index, memory_order_release);
    atomic_store_explicit(&comm_entry->begun, begun + 1, memory_order_release);
    if (atomic_load_explicit(writer->newest_comm_entry, memory_order_relaxed) !=
        writer->comm_entry_index)
        atomic_store_explicit(writer->newest_comm_entry, writer->comm_entry_index,
                              memory_order_relaxed);
}

static inline void status_end_call(struct status_writer *writer)
{
    if (writer->comm_entry)
        atomic_store_explicit(
            &writer->comm_entry->ended,
            atomic_load_explicit(&writer->comm_entry->ended, memory_order_relaxed) + 1,
            memory_order_release);
}

static inline void status_set_aborted(struct status_writer *writer)
{
    if (writer->comm_entry)
        writer->comm_entry->is_aborted = true;
}

/* See `segment_id` in wire/status_shm.h. */
static inline void status_set_segment(struct status_writer *writer, uint64_t segment_id)
{
    if (writer->comm_entry)
        writer->comm_entry->segment_id = segment_id;
}

/* Of several blocked calls, the entry keeps the one that has been blocked longest. */
void status_block(struct status_writer *writer, struct signature signature, uint64_t sequence,
                  int64_t since_ns, const int *missing_ranks, int missing_count);
void status_unblock(struct status_writer *writer);

/* See `call_ns` in wire/status_shm.h. */
bool status_times_calls(void);
void status_open_call(int64_t now_ns);
void status_close_call(int64_t now_ns);

uint64_t status_job_id(void); /* 0 without a region */
int status_world_rank(void);

/* Records that if this rank fails, the root cause lies with that one. See LOST_NO_RANK. */
void status_blame(int world_rank);

/* See `late_ranks` in wire/status_shm.h. */
void status_report_timeout(struct numlist_text late_ranks);

/* See `has_late_mismatch` in wire/status_shm.h. */
void status_report_late_mismatch(void);

/* See `world_count` in wire/status_shm.h. */
void status_count_world(void);

/* See `struct status_world_rank` in wire/status_shm.h. */
bool status_is_lost(int world_rank);
bool status_is_left_out(int world_rank);
void status_report_left_out(int world_rank);

/* Whether the agent has seen a rank of its host end. */
bool status_has_ended(int world_rank);

#endif
