/* Messages that the TCP provider takes, and then loses with their connection. */
#include <poll.h>
#include <sys/socket.h>

#include "libccl/ofi/fixture.h"
#include "ofi/provider_fds.h"
#include "ofi/shared_endpoint.h"

static struct fi_ops_msg real_ops, losing_ops;
static struct shared_endpoint *receiver;
static int loss_count;

static void drop_connection(int fd, void *has_dropped)
{
    struct address peer;
    char data[1024];

    if (address_of_peer(fd, &peer) == 0 && peer.any.sa_family != AF_UNIX &&
        poll(&(struct pollfd){fd, POLLIN}, 1, 10) > 0 && recv(fd, data, sizeof data, 0) > 0)
        *(bool *)has_dropped = shutdown(fd, SHUT_RDWR) == 0;
}

/* The receiver is locked, so that it cannot read the message first. */
static ssize_t lose_once(struct fid_ep *ep, ssize_t result)
{
    for (bool has_dropped = result != 0; !has_dropped;)
        provider_fds_visit(receiver->resources.wait_fd, drop_connection, &has_dropped);
    if (result == 0) {
        *ep->msg = real_ops;
        loss_count++;
    }
    shared_unlock(receiver);
    return result;
}

static ssize_t inject(struct fid_ep *ep, const void *data, size_t bytes, fi_addr_t peer)
{
    shared_lock(receiver);
    return lose_once(ep, real_ops.inject(ep, data, bytes, peer));
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    shared_lock(receiver);
    return lose_once(ep, real_ops.sendmsg(ep, message, flags));
}

static void lose_next_from_0_to_1(struct fixture *comm)
{
    struct shared_endpoint *sender = comm->ranks[0]->shared;

    receiver = comm->ranks[1]->shared;
    shared_lock(sender);
    losing_ops = real_ops = *sender->resources.ep->msg;
    losing_ops.inject = inject;
    losing_ops.sendmsg = send_message;
    sender->resources.ep->msg = &losing_ops;
    shared_unlock(sender);
}

static void send_small(struct fixture *comm, uint64_t tag)
{
    struct transfer out = fixture_outgoing(1, tag, 8);

    endpoint_send(comm->ranks[0], &out);
    fixture_sent(comm, 0, &out);
}

static void pass_small(struct fixture *comm, uint64_t tag)
{
    struct transfer in = fixture_incoming(0, tag, 8);

    endpoint_receive(comm->ranks[1], &in);
    send_small(comm, tag);
    fixture_received(comm, 1, &in, 8);
}

static void lose_the_first_connection(void)
{
    struct fixture comm;

    fixture_open(&comm, fixture_tcp());
    lose_next_from_0_to_1(&comm);
    pass_small(&comm, 1);
    ck_assert_int_eq(loss_count, 1);
    fixture_close(&comm);
}

START_TEST(a_new_connection_may_be_dropped)
{
    lose_the_first_connection();
}
END_TEST

START_TEST(a_new_connection_may_be_dropped_on_version_2)
{
    fixture_use_version_2();
    lose_the_first_connection();
}
END_TEST

/* Those that are sent before the provider has noticed are lost too. */
START_TEST(a_later_loss_is_an_error_when_the_next_packet_comes)
{
    struct transfer in = fixture_incoming(0, 2, 8);
    struct fixture comm;

    fixture_open(&comm, fixture_tcp());
    pass_small(&comm, 1);
    endpoint_receive(comm.ranks[1], &in);
    lose_next_from_0_to_1(&comm);
    send_small(&comm, 2);
    for (; transfer_state(&in) == TRANSFER_PENDING; poll(NULL, 0, 10)) {
        shared_lock(comm.ranks[0]->shared);
        protocol_ping(&comm.ranks[0]->protocol, 1);
        shared_note_work(comm.ranks[0]->shared);
        shared_unlock(comm.ranks[0]->shared);
    }
    fixture_broken(&comm, 1, &in, "a message from rank 0 was lost");
    for (int rank = 0; rank < FIXTURE_RANKS; rank++)
        endpoint_shut(comm.ranks[rank]);
    fixture_close(&comm);
}
END_TEST

SUITE(loss, a_new_connection_may_be_dropped, a_later_loss_is_an_error_when_the_next_packet_comes)
SUITE_UNLESS(fixture_lacks_version_2(), loss_2, a_new_connection_may_be_dropped_on_version_2)
