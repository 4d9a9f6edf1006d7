//! The allocator, and how long it keeps what is freed.

use libmimalloc_sys::{mi_option_arena_purge_immediate_size, mi_option_set};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// With more, the slack inside the budget covers the large blocks that are kept for reuse.
const TIGHT_MEMORY: usize = 256 << 20;
const LARGE_BLOCK_KIB: std::ffi::c_long = 2048;

/// Call it before any thread starts.
pub fn fit_to(memory: usize) {
    if memory <= TIGHT_MEMORY {
        // SAFETY: it only stores a number, which no other thread is yet there to read.
        unsafe { mi_option_set(mi_option_arena_purge_immediate_size, LARGE_BLOCK_KIB) }
    }
}
