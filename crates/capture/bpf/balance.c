// Forwards each frame to the sensor that its pair of hosts picks. src/live/balancer/maps.rs fills the maps.

#include "common.h"

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

enum {
    SLOTS = 1 << 16,
    PLACES = 1 << 8,
    PORTS = 1 << 16,
    PROTOCOLS = 1 << 8,
    // Tags, labels and the like before the IP header.
    MOST_LINK_HEADERS = 16,
    MOST_EXTENSIONS = 8,
};

enum {
    ETHER_TYPE_VNTAG = 0x8926,
    ETHER_TYPE_ETAG = 0x893f,
    PPP_IPV4 = 0x0021,
    PPP_IPV6 = 0x0057,
    BOTTOM_OF_STACK = 0x0100,
    IPV4_FRAGMENT_BITS = 0x3fff,
    IPV6_FRAGMENT_BITS = 0xfff9,
    HOST_IDENTITY = 139,
    SHIM6 = 140,
    ICMP_UNREACHABLE = 3,
    ICMP_HEADER_SIZE = 8,
};

// What is done with a protocol.
enum { REFUSE, PASS, PASS_BY_PORT };

// A frame ends in exactly one of these counts. The first two are kept for each place.
enum { FORWARDED = 0, FAILED = PLACES, FILTERED = 2 * PLACES, OUTCOMES };
// Frames that are also in one of those.
enum { NOT_IP = OUTCOMES, COUNTS };

struct table {
    __u8 places[SLOTS];
};

struct selection {
    __u8 protocols[PROTOCOLS];
    __u8 ports[PORTS];
    __u8 passes_everything;
};

struct sensor {
    // The longest frame that its interface takes.
    __u32 longest;
    // The destination and source that its frames are given, unless the first is zero.
    __u32 addresses[2 * ETH_ALEN / 4];
};

struct traffic {
    __u64 packets;
    __u64 bytes;
};

MAP(BPF_MAP_TYPE_ARRAY, __u32, struct table, 1) table;
MAP(BPF_MAP_TYPE_ARRAY, __u32, struct selection, 1) selection;
MAP(BPF_MAP_TYPE_ARRAY, __u32, struct sensor, PLACES) sensors;
// By place. A sensor whose link is down has no entry.
MAP(BPF_MAP_TYPE_DEVMAP_HASH, __u32, __u32, PLACES) outputs;
MAP(BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct traffic, COUNTS) counts;

HELPER(long, xdp_store_bytes, void *frame, __u32 offset, const void *from, __u32 length);

// What has been learnt of a frame.
struct reading {
    // Of the next header.
    __u32 offset;
    // The sum of what each of the two hosts mixes to, and so the same in both directions.
    __u64 hosts;
    __u8 protocol;
    // Whether `protocol` is certain, and whether the header at `offset` is.
    __u8 knows_protocol;
    __u8 knows_ports;
};

#define LOAD(frame, offset, to) (bpf_xdp_load_bytes(frame, offset, &(to), sizeof(to)) == 0)

// The finaliser of SplitMix64.
INLINE __u64 mix(__u64 value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

INLINE __u64 mix_mac(const __u16 *words) {
    return mix((__u64)words[0] << 32 | (__u64)words[1] << 16 | words[2]);
}

INLINE __u64 mix_ipv6(const __u32 *words) {
    return mix(mix((__u64)words[0] << 32 | words[1]) + ((__u64)words[2] << 32 | words[3]));
}

// MPLS does not say what it carries. A first nibble of zero is the control word before an Ethernet pseudowire.
INLINE __u16 under_labels(__u16 first_word, struct reading *reading) {
    switch (first_word >> 12) {
    case 4:
        return ETH_P_IP;
    case 6:
        return ETH_P_IPV6;
    case 0:
        reading->offset += 4;
        return ETH_P_TEB;
    default:
        return ETH_P_TEB;
    }
}

// Returns the EtherType of what follows the link's headers, or -1 if there are too many of them.
INLINE int skip_link(struct xdp_md *frame, struct reading *reading) {
    __u16 kind = ETH_P_TEB;
    for (int depth = 0; depth < MOST_LINK_HEADERS; depth++) {
        __u16 words[ETH_HLEN / 2];
        if (kind == ETH_P_IP || kind == ETH_P_IPV6 || !LOAD(frame, reading->offset, words)) {
            return kind;
        }
        __u32 length = 0;
        switch (kind) {
        case ETH_P_TEB:
            reading->hosts = mix_mac(words) + mix_mac(words + ETH_ALEN / 2);
            length = ETH_HLEN, kind = FROM_NETWORK(words[6]);
            break;
        case ETH_P_8021AH:
            length = 4, kind = ETH_P_TEB;
            break;
        case ETH_P_8021Q:
        case ETH_P_8021AD:
        case ETH_P_QINQ1:
            length = 4, kind = FROM_NETWORK(words[1]);
            break;
        case ETHER_TYPE_VNTAG:
            length = 6, kind = FROM_NETWORK(words[2]);
            break;
        case ETHER_TYPE_ETAG:
            length = 8, kind = FROM_NETWORK(words[3]);
            break;
        case ETH_P_PPP_SES:
            length = 8, kind = FROM_NETWORK(words[3]);
            kind = kind == PPP_IPV4 ? ETH_P_IP : kind == PPP_IPV6 ? ETH_P_IPV6 : 0;
            break;
        case ETH_P_MPLS_UC:
        case ETH_P_MPLS_MC:
            length = 4;
            if (FROM_NETWORK(words[1]) & BOTTOM_OF_STACK) {
                kind = under_labels(FROM_NETWORK(words[2]), reading);
            }
            break;
        default:
            // A length in place of a type, and then LLC and SNAP.
            if (kind > ETH_DATA_LEN || words[0] != 0xaaaa) {
                return kind;
            }
            length = 8, kind = FROM_NETWORK(words[3]);
        }
        reading->offset += length;
    }
    return -1;
}

INLINE void read_ipv4(struct xdp_md *frame, struct reading *reading) {
    struct iphdr ip;
    if (!LOAD(frame, reading->offset, ip)) {
        return;
    }
    reading->offset += ip.ihl * 4;
    reading->protocol = ip.protocol;
    reading->knows_protocol = 1;
    reading->knows_ports = !(FROM_NETWORK(ip.frag_off) & IPV4_FRAGMENT_BITS);
    reading->hosts = mix(ip.saddr) + mix(ip.daddr);
    // A sensor files an "unreachable" message under the flow that it quotes.
    __u8 type = 0;
    if (ip.protocol == IPPROTO_ICMP && reading->knows_ports && LOAD(frame, reading->offset, type) &&
        type == ICMP_UNREACHABLE && LOAD(frame, reading->offset + ICMP_HEADER_SIZE, ip)) {
        reading->hosts = mix(ip.saddr) + mix(ip.daddr);
    }
}

INLINE int is_extension(__u8 kind) {
    return kind == IPPROTO_HOPOPTS || kind == IPPROTO_ROUTING || kind == IPPROTO_FRAGMENT || kind == IPPROTO_AH ||
           kind == IPPROTO_DSTOPTS || kind == IPPROTO_MH || kind == HOST_IDENTITY || kind == SHIM6;
}

INLINE void read_ipv6(struct xdp_md *frame, struct reading *reading) {
    struct ipv6hdr ip;
    if (!LOAD(frame, reading->offset, ip)) {
        return;
    }
    reading->offset += sizeof ip;
    reading->protocol = ip.nexthdr;
    reading->hosts = mix_ipv6(ip.saddr.in6_u.u6_addr32) + mix_ipv6(ip.daddr.in6_u.u6_addr32);
    for (int passed = 0; passed <= MOST_EXTENSIONS; passed++) {
        const __u8 kind = reading->protocol;
        if (!is_extension(kind)) {
            reading->knows_protocol = reading->knows_ports = 1;
            return;
        }
        struct {
            __u8 next, length;
            __u16 position;
        } extension;
        // Only the first fragment's next header counts (RFC 8200, 4.5), so the others may name any.
        if (!LOAD(frame, reading->offset, extension) ||
            (kind == IPPROTO_FRAGMENT && FROM_NETWORK(extension.position) & IPV6_FRAGMENT_BITS)) {
            return;
        }
        const __u32 unit = kind == IPPROTO_FRAGMENT ? 0 : kind == IPPROTO_AH ? 4 : 8;
        reading->offset += 8 + extension.length * unit;
        reading->protocol = extension.next;
    }
}

// What cannot be told is passed: a sensor may yet make sense of it.
INLINE int is_chosen(struct xdp_md *frame, const struct reading *reading, const struct selection *chosen) {
    const __u8 treatment = reading->knows_protocol ? chosen->protocols[reading->protocol] : PASS;
    __u16 ports[2];
    if (treatment != PASS_BY_PORT || !reading->knows_ports || !LOAD(frame, reading->offset, ports)) {
        return treatment != REFUSE;
    }
    return chosen->ports[FROM_NETWORK(ports[0])] || chosen->ports[FROM_NETWORK(ports[1])];
}

INLINE void count(__u32 which, __u64 length) {
    struct traffic *traffic = bpf_map_lookup_elem(&counts, &which);
    if (traffic) {
        traffic->packets++;
        traffic->bytes += length;
    }
}

INLINE int forward(struct xdp_md *frame, __u32 place, __u64 length) {
    const struct sensor *sensor = bpf_map_lookup_elem(&sensors, &place);
    if (!sensor || length > sensor->longest) {
        return XDP_DROP;
    }
    const int has_mac = sensor->addresses[0] || sensor->addresses[1];
    if (has_mac && bpf_xdp_store_bytes(frame, 0, sensor->addresses, sizeof sensor->addresses)) {
        return XDP_DROP;
    }
    return (int)bpf_redirect_map(&outputs, place, XDP_DROP);
}

SECTION("xdp.frags") int balance(struct xdp_md *frame) {
    const struct table *dealt = only_entry(&table);
    const struct selection *chosen = only_entry(&selection);
    if (!dealt || !chosen) {
        return XDP_ABORTED;
    }
    const __u64 length = bpf_xdp_get_buff_len(frame);
    struct reading reading = {0};
    const int kind = skip_link(frame, &reading);
    if (kind == ETH_P_IP) {
        read_ipv4(frame, &reading);
    } else if (kind == ETH_P_IPV6) {
        read_ipv6(frame, &reading);
    } else {
        count(NOT_IP, length);
    }
    const int may_be_ip = kind == ETH_P_IP || kind == ETH_P_IPV6 || kind < 0;
    if (!chosen->passes_everything && !(may_be_ip && is_chosen(frame, &reading, chosen))) {
        count(FILTERED, length);
        return XDP_DROP;
    }
    const __u32 place = dealt->places[mix(reading.hosts) % SLOTS];
    const int action = forward(frame, place, length);
    count((action == XDP_REDIRECT ? FORWARDED : FAILED) + place, length);
    return action;
}

// Many drivers send for XDP only while a program is attached to them.
SECTION("xdp.frags") int enable_sending(void) {
    return XDP_PASS;
}
