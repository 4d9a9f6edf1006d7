//! The allocator, and how long it keeps what is freed.

use libmimalloc_sys::{mi_option_arena_purge_immediate_size, mi_option_purge_delay, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With more, the slack inside the budget covers the large blocks that are kept for reuse.
const TIGHT_MEMORY: usize = 256 << 20;
const LARGE_BLOCK_KIB: std::ffi::c_long = 2048;
/// Long enough for the next batch to reuse the pages of the last.
const PURGE_DELAY_MS: std::ffi::c_long = 10;

/// Call it before any thread starts.
pub fn fit_to(memory: usize) {
    if memory <= TIGHT_MEMORY {
        // SAFETY: it only stores numbers, which no other thread is yet there to read.
        unsafe {
            mi_option_set(mi_option_arena_purge_immediate_size, LARGE_BLOCK_KIB);
            mi_option_set(mi_option_purge_delay, PURGE_DELAY_MS);
        }
        // A huge page is given back only when all of it is free.
        // SAFETY: it takes no pointer. If it is refused, only memory is lost.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64);
        }
    }
}
