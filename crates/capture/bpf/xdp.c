// Hands each frame to the AF_XDP socket of the queue that it came in on.

#include "common.h"

// By queue. The loader sets the size.
MAP(BPF_MAP_TYPE_XSKMAP, __u32, __u32, 1) sockets;

INLINE int steer(struct xdp_md *frame) {
    // A queue without a socket is left to the kernel's own stack.
    return (int)bpf_redirect_map(&sockets, frame->rx_queue_index, XDP_PASS);
}

SECTION("xdp") int to_sockets(struct xdp_md *frame) {
    return steer(frame);
}

// For frames that span buffers. It is an entry of its own because older kernels refuse it.
SECTION("xdp.frags") int jumbo_to_sockets(struct xdp_md *frame) {
    return steer(frame);
}
