// The parts of DPDK that are inline functions, macros or structures whose layout changes between releases.
//
// This becomes a shared object that lapwing carries within it and loads for --dpdk alone. src/live/dpdk/shim.rs
// declares the same structures and functions.

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

struct abilities {
    int socket;
    uint16_t rx_queues;
    uint16_t tx_queues;
    bool can_hash;
};

struct setup {
    uint64_t hash_functions;
    uint16_t rx_queues;
    uint16_t tx_queues;
    uint16_t rx_descriptors;
    uint16_t tx_descriptors;
    uint16_t mtu;
    bool promiscuous;
    bool multicast;
    bool checksum_offload;
    bool vlan_strip;
};

struct drops {
    uint64_t missed;
    uint64_t errors;
    uint64_t failed_allocations;
    uint64_t in_queues;
};

// A ring if there is one, else a queue of a port.
struct queue {
    struct rte_ring *ring;
    uint16_t port;
    uint16_t index;
};

struct view {
    // Null for a frame in several segments.
    const uint8_t *data;
    uint32_t length;
    bool checksum_is_good;
};

int shim_last_error(void) {
    return rte_errno;
}

bool shim_is_secondary(void) {
    return rte_eal_process_type() == RTE_PROC_SECONDARY;
}

int shim_port_abilities(uint16_t port, struct abilities *out) {
    struct rte_eth_dev_info info;
    int error = rte_eth_dev_info_get(port, &info);
    if (error == 0) {
        *out = (struct abilities){
            .socket = rte_eth_dev_socket_id(port),
            .rx_queues = info.max_rx_queues,
            .tx_queues = info.max_tx_queues,
            .can_hash = info.flow_type_rss_offloads != 0,
        };
    }
    return error;
}

// Also brings the numbers of descriptors within what the port allows.
int shim_port_configure(uint16_t port, struct setup *setup) {
    // A Toeplitz key that repeats every 16 bits gives both directions of a flow the same hash. Drivers may keep the
    // pointer.
    static uint8_t key[UINT8_MAX];
    for (size_t i = 0; i < sizeof key; i++) {
        key[i] = i % 2 ? 0x5a : 0x6d;
    }

    struct rte_eth_dev_info info;
    int error = rte_eth_dev_info_get(port, &info);
    if (error != 0) {
        return error;
    }
    uint64_t offloads = (setup->checksum_offload ? RTE_ETH_RX_OFFLOAD_CHECKSUM : 0) |
                        (setup->vlan_strip ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
    struct rte_eth_conf config = {.rxmode = {.mtu = setup->mtu, .offloads = offloads & info.rx_offload_capa}};
    // By addresses alone, so that fragments follow their flow.
    uint64_t functions = (setup->hash_functions ? setup->hash_functions : RTE_ETH_RSS_IP) & info.flow_type_rss_offloads;
    if (setup->rx_queues > 1 && functions != 0) {
        config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        config.rx_adv_conf.rss_conf = (struct rte_eth_rss_conf){
            .rss_key = info.hash_key_size ? key : NULL, .rss_key_len = info.hash_key_size, .rss_hf = functions};
    }
    error = rte_eth_dev_configure(port, setup->rx_queues, setup->tx_queues, &config);
    return error ? error : rte_eth_dev_adjust_nb_rx_tx_desc(port, &setup->rx_descriptors, &setup->tx_descriptors);
}

struct rte_mempool *shim_pool_create(const char *name, uint32_t size, uint32_t cache_size, uint16_t frame_size,
                                     int socket) {
    return rte_pktmbuf_pool_create(name, size, cache_size, 0, frame_size + RTE_PKTMBUF_HEADROOM, socket);
}

static int unless_unsupported(int error) {
    return error == -ENOTSUP ? 0 : error;
}

// Takes a pool for each receive queue.
int shim_port_start(uint16_t port, const struct setup *setup, struct rte_mempool *const *pools) {
    unsigned socket = rte_eth_dev_socket_id(port);
    int error = 0;
    for (uint16_t i = 0; i < setup->rx_queues && !error; i++) {
        error = rte_eth_rx_queue_setup(port, i, setup->rx_descriptors, socket, NULL, pools[i]);
    }
    for (uint16_t i = 0; i < setup->tx_queues && !error; i++) {
        error = rte_eth_tx_queue_setup(port, i, setup->tx_descriptors, socket, NULL);
    }
    if (!error) {
        error =
            unless_unsupported((setup->promiscuous ? rte_eth_promiscuous_enable : rte_eth_promiscuous_disable)(port));
    }
    if (!error) {
        error =
            unless_unsupported((setup->multicast ? rte_eth_allmulticast_enable : rte_eth_allmulticast_disable)(port));
    }
    return error ? error : rte_eth_dev_start(port);
}

// A port that cannot tell counts as up.
bool shim_port_is_up(uint16_t port) {
    struct rte_eth_link link;
    return rte_eth_link_get_nowait(port, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

int shim_port_drops(uint16_t port, struct drops *out) {
    struct rte_eth_stats stats;
    int error = rte_eth_stats_get(port, &stats);
    if (error == 0) {
        *out = (struct drops){.missed = stats.imissed, .errors = stats.ierrors, .failed_allocations = stats.rx_nombuf};
        for (size_t i = 0; i < RTE_DIM(stats.q_errors); i++) {
            out->in_queues += stats.q_errors[i];
        }
    }
    return error;
}

uint16_t shim_receive(const struct queue *queue, struct rte_mbuf **buffers, struct view *views, uint16_t room) {
    uint16_t count = queue->ring ? rte_ring_dequeue_burst(queue->ring, (void **)buffers, room, NULL)
                                 : rte_eth_rx_burst(queue->port, queue->index, buffers, room);
    for (uint16_t i = 0; i < count; i++) {
        // The tag tells flows apart, and must be there when the frame is forwarded.
        if (buffers[i]->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) {
            (void)rte_vlan_insert(&buffers[i]);
        }
        const struct rte_mbuf *buffer = buffers[i];
        const uint8_t *data = rte_pktmbuf_mtod(buffer, const uint8_t *);
        rte_prefetch0(data);
        views[i] = (struct view){
            .data = rte_pktmbuf_is_contiguous(buffer) ? data : NULL,
            .length = rte_pktmbuf_is_contiguous(buffer) ? buffer->data_len : buffer->pkt_len,
            .checksum_is_good = (buffer->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD,
        };
    }
    return count;
}

// Returns how many the queue took. The rest remain the caller's.
uint16_t shim_transmit(const struct queue *queue, struct rte_mbuf **buffers, uint16_t count) {
    return queue->ring ? rte_ring_enqueue_burst(queue->ring, (void **)buffers, count, NULL)
                       : rte_eth_tx_burst(queue->port, queue->index, buffers, count);
}

void shim_read(const struct rte_mbuf *buffer, uint8_t *out, size_t length) {
    for (; buffer && length; buffer = buffer->next) {
        size_t part = RTE_MIN(length, (size_t)buffer->data_len);
        memcpy(out, rte_pktmbuf_mtod(buffer, const void *), part);
        out += part;
        length -= part;
    }
}

void shim_overwrite(struct rte_mbuf *buffer, const uint8_t *bytes, size_t length) {
    for (; buffer && length; buffer = buffer->next) {
        size_t part = RTE_MIN(length, (size_t)buffer->data_len);
        memcpy(rte_pktmbuf_mtod(buffer, void *), bytes, part);
        bytes += part;
        length -= part;
    }
}

// A new frame from the pool that `sibling` came from, or null.
struct rte_mbuf *shim_make_frame(const struct rte_mbuf *sibling, const uint8_t *bytes, uint16_t length) {
    struct rte_mbuf *buffer = rte_pktmbuf_alloc(sibling->pool);
    if (buffer && !rte_pktmbuf_append(buffer, length)) {
        rte_pktmbuf_free(buffer);
        return NULL;
    }
    shim_overwrite(buffer, bytes, length);
    return buffer;
}
