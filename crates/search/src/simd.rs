//! The choice of vector instructions, made at run time.

/// Proof of what the processor can do. Every choice gives the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd {
    avx2: bool,
    avx512: bool,
}

impl Simd {
    pub const PORTABLE: Self = Self { avx2: false, avx512: false };

    /// The best up to AVX2. It is quick enough to ask for each search.
    #[inline]
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self { avx2: is_x86_feature_detected!("avx2"), avx512: false };
        #[cfg(not(target_arch = "x86_64"))]
        Self::PORTABLE
    }

    /// The same with AVX-512, where the processor has all the parts of it that are used.
    pub fn widest() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("gfni")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
        {
            return Self { avx512: true, ..Self::best() };
        }
        Self::best()
    }

    pub fn has_avx512(self) -> bool {
        self.avx512
    }

    /// True only where the processor has AVX2.
    #[inline]
    pub fn has_avx2(self) -> bool {
        self.avx2
    }
}

/// The 32 bytes at `at`, which must be there.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
#[allow(unsafe_code)]
pub(crate) fn load(bytes: &[u8], at: usize) -> std::arch::x86_64::__m256i {
    // SAFETY: the slice has been checked to be 32 bytes long, and the load needs no alignment.
    unsafe { std::arch::x86_64::_mm256_loadu_si256(bytes[at..at + 32].as_ptr().cast()) }
}

/// Up to eight whole words from the start of `bytes`, and how many they are. The other lanes are zero.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
#[allow(unsafe_code)]
pub(crate) fn load_words(bytes: &[u8]) -> (std::arch::x86_64::__m256i, usize) {
    use std::arch::x86_64::*;

    let count = (bytes.len() / 4).min(8);
    let wanted = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    // SAFETY: only the wanted lanes are read, which lie within the slice, and the load needs no alignment.
    (unsafe { _mm256_maskload_epi32(bytes.as_ptr().cast(), wanted) }, count)
}

/// The first `half` bytes in the low lane and the last in the high one. `half` is 4, 8 or 16.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
pub(crate) fn load_ends(bytes: &[u8], half: usize) -> std::arch::x86_64::__m256i {
    fn ends<const N: usize>(bytes: &[u8]) -> [[u8; N]; 2] {
        [bytes.first_chunk(), bytes.last_chunk()].map(|end| end.copied().unwrap_or([0; N]))
    }
    let [first, last] = match half {
        16 => ends(bytes).map(u128::from_le_bytes),
        8 => ends(bytes).map(|end| u64::from_le_bytes(end).into()),
        _ => ends(bytes).map(|end| u32::from_le_bytes(end).into()),
    };
    std::arch::x86_64::_mm256_set_epi64x((last >> 64) as i64, last as i64, (first >> 64) as i64, first as i64)
}

/// Starts fetching `value` into the cache, without waiting for it. Of a large one, only the start is fetched.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    let (last, mut offset) = (size_of_val(value).clamp(1, 768) - 1, 0);
    while offset < last {
        prefetch_line(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset));
        offset += 64;
    }
    prefetch_line(std::ptr::from_ref(value).cast::<i8>().wrapping_add(last));
}

#[inline(always)]
fn prefetch_line(_byte: *const i8) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has SSE, and a prefetch reads nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_byte);
    }
}

/// For how many bytes the first one repeats, in whole steps of 64.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
pub(crate) fn run_length(bytes: &[u8]) -> usize {
    use std::arch::x86_64::*;

    let byte = _mm256_set1_epi8(bytes[0] as i8);
    let is_run = |step: &&[u8; 64]| {
        let [first, second] = [load(*step, 0), load(*step, 32)];
        _mm256_movemask_epi8(_mm256_and_si256(_mm256_cmpeq_epi8(first, byte), _mm256_cmpeq_epi8(second, byte))) == -1
    };
    bytes.as_chunks().0.iter().take_while(is_run).count() * 64
}
