#include "base/coll/call_kind.h"

const struct call_traits CALL_TRAITS[CALL_KIND_COUNT] = {
    [CALL_INIT] = {"init"},
    [CALL_BARRIER] = {"barrier"},
    [CALL_ALLREDUCE] = {"allreduce", .has_data = true, .reduces = true},
    [CALL_REDUCE] = {"reduce", .has_data = true, .reduces = true, .to_root = true},
    [CALL_REDUCE_SCATTER] = {"reduce-scatter", .has_data = true, .reduces = true, .scatters = true},
    [CALL_BROADCAST] = {"broadcast", .has_data = true, .from_root = true},
    [CALL_ALLGATHER] = {"allgather", .has_data = true, .gathers = true},
    [CALL_ALLTOALL] = {"alltoall", .has_data = true, .scatters = true, .gathers = true},
    [CALL_GATHER] = {"gather", .has_data = true, .to_root = true, .gathers = true},
    [CALL_SCATTER] = {"scatter", .has_data = true, .from_root = true, .scatters = true},
    [CALL_ALLGATHERV] = {"allgatherv", .has_data = true, .gathers = true, .is_vcoll = true},
    [CALL_ALLTOALLV] = {"alltoallv", .has_data = true, .scatters = true, .gathers = true,
                        .is_vcoll = true},
    [CALL_SPLIT] = {"split", .gathers = true},
    [CALL_SEND] = {"send", .has_data = true, .is_p2p = true},
    [CALL_RECV] = {"receive", .has_data = true, .is_p2p = true},
    [CALL_SHRINK] = {"shrink"},
};
