// What every BPF program needs. Declared here so that building takes only clang and the kernel's headers.
#pragma once

#include <linux/bpf.h>

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define FROM_NETWORK(number) __builtin_bswap16(number)
#else
#define FROM_NETWORK(number) (number)
#endif

// The loader reads a map's definition from the debug information of these pointer types.
#define MAP(kind, key_type, value_type, entries)                                                                       \
    SECTION(".maps") struct {                                                                                          \
        int (*type)[kind];                                                                                             \
        int (*max_entries)[entries];                                                                                   \
        typeof(key_type) *key;                                                                                         \
        typeof(value_type) *value;                                                                                     \
    }

// A call to a helper's number is how a program calls the kernel. bpf-helpers(7) has the signatures.
#define HELPER(result, name, ...) static result (*const bpf_##name)(__VA_ARGS__) = (void *)BPF_FUNC_##name

HELPER(long, redirect_map, void *map, __u64 key, __u64 flags);
HELPER(void *, map_lookup_elem, void *map, const void *key);
HELPER(long, xdp_load_bytes, const void *frame, __u32 offset, void *to, __u32 length);
HELPER(__u64, xdp_get_buff_len, void *frame);

INLINE void *only_entry(void *map) {
    const __u32 first = 0;
    return bpf_map_lookup_elem(map, &first);
}
