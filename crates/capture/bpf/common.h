// What every BPF program needs. Declared here so that building takes only clang and the kernel's headers.
#pragma once

#include <linux/bpf.h>

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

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
