//! Picks vector instructions at run time, so that one binary runs on every machine.

/// Runs `work` compiled for the widest vectors that it pays to use on this processor.
///
/// Only code inlined into `work` benefits: mark the closure `#[inline(always)]` and keep it to a plain loop.
#[inline]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has just reported AVX2.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Starts to bring a value into the cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_address(value);
}

#[inline(always)]
fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, whatever the address, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Puts a value at the `next` place of one of many lists, as a radix sort does. Stores that miss
/// the cache wait for each other, and fetches do not, so the place after it is fetched.
#[inline(always)]
pub fn deal<T>(lists: &mut [T], next: &mut u32, value: T) {
    let at = *next as usize;
    *next += 1;
    prefetch_address(lists.as_ptr().wrapping_add(at + 1));
    lists[at] = value;
}

/// `a == b`. Most keys are short, and a call to `memcmp` takes longer than comparing their two ends.
#[inline(always)]
pub fn are_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            0 => true,
            1..4 => ends::<1>(a, b) & (a[a.len() / 2] == b[b.len() / 2]),
            4..8 => ends::<4>(a, b),
            8..16 => ends::<8>(a, b),
            16..=32 => ends::<16>(a, b),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::are_equal;

    #[test]
    fn any_other_byte_or_length_makes_keys_differ() {
        for length in 0..40 {
            let key = vec![7; length];
            assert!(are_equal(&key, &key.clone()) && !are_equal(&key, &vec![7; length + 1]));
            for at in 0..length {
                let mut other = key.clone();
                other[at] = 6;
                assert!(!are_equal(&key, &other), "{at} of {length}");
            }
        }
    }
}
