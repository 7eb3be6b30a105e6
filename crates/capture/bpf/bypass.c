// Counts the frames of bypassed flows, and keeps them from user space. src/live/bypass/table.rs fills the maps.

#include "common.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

enum {
    MOST_TAGS = 3,
    TAG_SIZE = 4,
    VLAN_ID = 0x0fff,
    FRAGMENT_BITS = 0x3fff,
    TCP_FLAGS_AT = 13,
    SYN = 0x02,
    ACK = 0x10,
};

// One direction of a flow. Addresses and ports are in network order, and an IPv4 address is followed by zeros.
struct key {
    __u32 source[4];
    __u32 destination[4];
    __u16 ports[2];
    __u16 vlans[MOST_TAGS];
    __u8 version;
    __u8 protocol;
};

struct traffic {
    __u64 packets;
    __u64 bytes;
    // By the monotonic clock.
    __u64 last_nanoseconds;
};

struct settings {
    // The interface that frames leave by, or zero if they are only copies.
    __u32 peer;
    // The longest frame that it takes.
    __u32 longest;
    __u32 skips_outgoing;
};

// The loader sets the sizes of the first two.
MAP(BPF_MAP_TYPE_HASH, struct key, struct traffic, 1) flows;
// By queue. It stays empty under AF_PACKET.
MAP(BPF_MAP_TYPE_XSKMAP, __u32, __u32, 1) sockets;
// All bypassed frames, and those with stacked tags that a socket filter refused, which Linux counts as dropped.
MAP(BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct traffic, 2) totals;
MAP(BPF_MAP_TYPE_ARRAY, __u32, struct settings, 1) settings;

HELPER(__u64, ktime_get_ns, void);
HELPER(long, redirect, __u32 interface, __u64 flags);
HELPER(long, skb_load_bytes, const void *frame, __u32 offset, void *to, __u32 length);

// Returns zero if the frame has the bytes.
typedef long (*loader)(const void *frame, __u32 offset, void *to, __u32 length);

// Returns the offset of the transport header, or zero. Fragments and all else that takes thought go to the engine.
INLINE __u32 read_ip(loader load, const void *frame, __u32 offset, __u16 ether_type, struct key *key) {
    if (ether_type == ETH_P_IP) {
        struct iphdr ip;
        if (load(frame, offset, &ip, sizeof ip) || ip.version != 4 || ip.ihl < sizeof ip / 4 ||
            FROM_NETWORK(ip.frag_off) & FRAGMENT_BITS) {
            return 0;
        }
        key->source[0] = ip.saddr;
        key->destination[0] = ip.daddr;
        key->version = ip.version;
        key->protocol = ip.protocol;
        return offset + ip.ihl * 4;
    }
    struct ipv6hdr ip;
    if (ether_type != ETH_P_IPV6 || load(frame, offset, &ip, sizeof ip)) {
        return 0;
    }
    for (int word = 0; word < 4; word++) {
        key->source[word] = ip.saddr.in6_u.u6_addr32[word];
        key->destination[word] = ip.daddr.in6_u.u6_addr32[word];
    }
    key->version = ip.version;
    key->protocol = ip.nexthdr;
    return offset + sizeof ip;
}

// The counts of the frame's flow, if that is bypassed. The kernel may have taken the outer tag off.
INLINE struct traffic *find_flow(loader load, const void *frame, const __u16 *outer_tag) {
    struct key key = {0};
    // An EtherType, and what is the rest of a tag if it announces one.
    __u16 next[2];
    __u32 offset = 2 * ETH_ALEN;
    if (load(frame, offset, next, sizeof next)) {
        return 0;
    }
#pragma unroll
    for (int depth = 0; depth < MOST_TAGS; depth++) {
        const __u16 kind = FROM_NETWORK(next[0]);
        if (depth == 0 && outer_tag) {
            key.vlans[0] = *outer_tag & VLAN_ID;
        } else if (kind == ETH_P_8021Q || kind == ETH_P_8021AD || kind == ETH_P_QINQ1) {
            key.vlans[depth] = FROM_NETWORK(next[1]) & VLAN_ID;
            offset += TAG_SIZE;
            if (load(frame, offset, next, sizeof next)) {
                return 0;
            }
        }
    }
    offset = read_ip(load, frame, offset + sizeof next[0], FROM_NETWORK(next[0]), &key);
    if (!offset || load(frame, offset, key.ports, sizeof key.ports)) {
        return 0;
    }
    // A new connection may be using the same ports.
    __u8 flags = 0;
    if (key.protocol == IPPROTO_TCP &&
        (load(frame, offset + TCP_FLAGS_AT, &flags, sizeof flags) || (flags & (SYN | ACK)) == SYN)) {
        return 0;
    }
    return bpf_map_lookup_elem(&flows, &key);
}

INLINE void add(struct traffic *traffic, __u64 length) {
    __sync_fetch_and_add(&traffic->packets, 1);
    __sync_fetch_and_add(&traffic->bytes, length);
}

INLINE void count(struct traffic *flow, __u64 length) {
    struct traffic *all = only_entry(&totals);
    add(flow, length);
    flow->last_nanoseconds = bpf_ktime_get_ns();
    if (all) {
        add(all, length);
    }
}

// A packet socket's filter. It returns how many bytes to capture.
SECTION("socket") int filter(struct __sk_buff *frame) {
    const struct settings *port = only_entry(&settings);
    if (port && port->skips_outgoing && frame->pkt_type == PACKET_OUTGOING) {
        return 0;
    }
    const __u16 tag = frame->vlan_tci;
    const int is_tagged = frame->vlan_present != 0;
    struct traffic *flow = find_flow(bpf_skb_load_bytes, frame, is_tagged ? &tag : 0);
    if (!flow) {
        return -1;
    }
    count(flow, frame->len + (is_tagged ? TAG_SIZE : 0));
    const __u32 second = 1;
    struct traffic *stacked = bpf_map_lookup_elem(&totals, &second);
    const __u16 carried = FROM_NETWORK((__u16)frame->protocol);
    if (stacked && is_tagged && frame->pkt_type != PACKET_OUTGOING && carried != ETH_P_IP && carried != ETH_P_IPV6) {
        add(stacked, frame->len);
    }
    return 0;
}

// Forwards or discards bypassed frames. Others go to their queue's AF_XDP socket, or else to the kernel's stack.
SECTION("xdp.frags") int divert(struct xdp_md *frame) {
    const struct settings *port = only_entry(&settings);
    const __u64 length = bpf_xdp_get_buff_len(frame);
    struct traffic *flow = find_flow(bpf_xdp_load_bytes, frame, 0);
    // Only the way through user space can cut up a frame that the kernel has merged.
    if (!flow || !port || (port->peer && length > port->longest)) {
        return (int)bpf_redirect_map(&sockets, frame->rx_queue_index, XDP_PASS);
    }
    count(flow, length);
    return port->peer ? (int)bpf_redirect(port->peer, 0) : XDP_DROP;
}
