/* Send and receive within a host: eager up to 4 KiB; above that, a rendezvous and bounce buffers.
 * Each rank has one receive ring and one pool of bounce buffers, whatever its number of peers.
 *
 * An eager message is one cell of the ring. A larger one sends an RTS, gets a CTS once its receive
 * is posted, and only then takes the sender's bounce buffers, each announced by a cell. So a bounce
 * buffer is always on its way to a rank that wants it, and no exchange can run out of them.
 *
 * Messages between two ranks are numbered as they are issued, and match by that number. Whichever
 * call is advanced reads the ring for all; unexpected messages are kept in private memory. */
#ifndef COLL_INTRA_P2P_H
#define COLL_INTRA_P2P_H

#include "coll/core/op.h"

/* Whether a receive fits the send that it was matched with. If not, the communicator fails. */
bool p2p_agrees(const struct op *op, struct signature sent);

/* Makes room for senders while this rank waits for something else. Returns whether it did. */
bool p2p_drain(struct onecclComm *comm);

/* The same from any thread. It leaves the ring to a send or a receive that is reading it. */
bool p2p_try_drain(struct onecclComm *comm);

/* No more cells are to be given to this call. */
void p2p_withdraw(struct op *op);

/* Fails a blocked call between a rank and itself, which no other call is there to match. */
void p2p_refuse_self_deadlock(struct op *op);

/* A local rank whose message with that tag awaits a receive, or -1. It goes round-robin. */
int p2p_probe(struct onecclComm *comm, uint64_t tag);

/* Reports each message that awaits a receive once, by its number or tag. False if none is left. */
bool p2p_take_arrival(struct onecclComm *comm, uint64_t *sequence);

enum p2p_answer {
    ANSWER_DECLINED, /* an ordinary CTS, after which both sides go on with bounce buffers */
    ANSWER_MORE,     /* the receiver expects another offer */
    ANSWER_DONE,
};

/* A rendezvous in which the receiver fetches the data itself, for a call that has op->offer. The
 * RTS and each further offer say where the data is, and a CTS answers each. */
struct p2p_offer {
    void *description;
    uint32_t bytes; /* of that; a receiver gets 0 from an ordinary RTS */
    enum p2p_answer answer;
};

/* These return OP_ENDED once the answer or the offer has come, or the communicator has failed. */
enum progress p2p_send_offer(struct op *op);
enum progress p2p_receive_offer(struct op *op);

/* Returns false if the call is stalled. */
bool p2p_answer_offer(struct op *op, enum p2p_answer answer);

#endif
