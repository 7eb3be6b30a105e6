// An example of a primary process that feeds lapwing through rings.
//
//     cc -O2 feeder.c -o feeder $(pkg-config --cflags --libs libdpdk)
//     ./feeder EAL_OPTIONS -- QUEUES
//
// Frames from port P go to the ring portP_rx_Q, where their addresses choose Q. Frames in portP_tx_Q leave by port P.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_net.h>
#include <rte_ring.h>

enum { MOST_QUEUES = 64, BURST = 32, DESCRIPTORS = 512, RING_SIZE = 2048 };

static struct rte_ring *inward[RTE_MAX_ETHPORTS][MOST_QUEUES];
static struct rte_ring *outward[RTE_MAX_ETHPORTS][MOST_QUEUES];
static volatile sig_atomic_t stopped;

static void stop(int number) {
    stopped = number;
}

static void require(int holds, const char *what) {
    if (!holds) {
        rte_exit(EXIT_FAILURE, "cannot %s\n", what);
    }
}

static struct rte_ring *make_ring(uint16_t port, const char *way, unsigned queue) {
    char name[RTE_RING_NAMESIZE];
    (void)snprintf(name, sizeof name, "port%u_%s_%u", port, way, queue);
    struct rte_ring *ring = rte_ring_create(name, RING_SIZE, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
    require(ring != NULL, "make a ring");
    return ring;
}

static void start_port(uint16_t port, struct rte_mempool *pool) {
    const struct rte_eth_conf config = {0};
    require(rte_eth_dev_configure(port, 1, 1, &config) == 0 &&
                rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool) == 0 &&
                rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) == 0 && rte_eth_dev_start(port) == 0,
            "start a port");
    (void)rte_eth_promiscuous_enable(port);
}

// A sum is the same in both directions.
static unsigned sum_of_addresses(const struct rte_mbuf *frame) {
    struct rte_net_hdr_lens lengths;
    uint32_t type = rte_net_get_ptype(frame, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK);
    size_t start = offsetof(struct rte_ipv4_hdr, src_addr);
    size_t end = sizeof(struct rte_ipv4_hdr);
    if (RTE_ETH_IS_IPV6_HDR(type)) {
        start = offsetof(struct rte_ipv6_hdr, src_addr);
        end = sizeof(struct rte_ipv6_hdr);
    } else if (!RTE_ETH_IS_IPV4_HDR(type)) {
        return 0;
    }
    unsigned sum = 0;
    for (size_t i = lengths.l2_len + start; i < lengths.l2_len + end && i < frame->data_len; i++) {
        sum += *rte_pktmbuf_mtod_offset(frame, const uint8_t *, i);
    }
    return sum;
}

// Returns how many frames found no room.
static unsigned serve(uint16_t port, unsigned queues) {
    struct rte_mbuf *frames[BURST];
    unsigned lost = 0;
    uint16_t count = rte_eth_rx_burst(port, 0, frames, BURST);
    for (uint16_t i = 0; i < count; i++) {
        if (rte_ring_enqueue(inward[port][sum_of_addresses(frames[i]) % queues], frames[i]) != 0) {
            rte_pktmbuf_free(frames[i]);
            lost++;
        }
    }
    for (unsigned queue = 0; queue < queues; queue++) {
        count = rte_ring_dequeue_burst(outward[port][queue], (void **)frames, BURST, NULL);
        uint16_t sent = rte_eth_tx_burst(port, 0, frames, count);
        rte_pktmbuf_free_bulk(frames + sent, count - sent);
        lost += count - sent;
    }
    return lost;
}

int main(int argc, char **argv) {
    int used = rte_eal_init(argc, argv);
    require(used >= 0, "start DPDK");
    unsigned long queues = used + 1 < argc ? strtoul(argv[used + 1], NULL, 10) : 0;
    require(queues >= 1 && queues <= MOST_QUEUES, "go on without a number of queues from 1 to 64");

    unsigned size = (DESCRIPTORS + queues * RING_SIZE) * 2 * rte_eth_dev_count_avail();
    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("frames", size, BURST, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    require(pool != NULL, "make a pool");
    uint16_t port = 0;
    RTE_ETH_FOREACH_DEV(port) {
        start_port(port, pool);
        for (unsigned queue = 0; queue < queues; queue++) {
            inward[port][queue] = make_ring(port, "rx", queue);
            outward[port][queue] = make_ring(port, "tx", queue);
        }
    }

    (void)signal(SIGINT, stop);
    (void)signal(SIGTERM, stop);
    (void)fputs("feeding\n", stderr);
    unsigned long lost = 0;
    while (!stopped) {
        RTE_ETH_FOREACH_DEV(port) {
            lost += serve(port, queues);
        }
    }
    (void)fprintf(stderr, "%lu frames were lost\n", lost);
    return rte_eal_cleanup();
}
