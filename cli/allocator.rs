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
        #[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
        release_relocations();
    }
}

/// The loader has read the program's table of relocations, of some 8 MiB, and nothing reads it again.
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
fn release_relocations() {
    const PAGE: usize = 4096;
    const DT_RELA: usize = 7;
    const DT_RELASZ: usize = 8;
    unsafe extern "C" {
        /// Tags and their values, up to a tag of 0.
        static _DYNAMIC: [usize; 2];
        static __ehdr_start: u8;
    }
    // SAFETY: the linker defines both, and no entry after the last is read.
    let entries = (0..).map(|at| unsafe { (&raw const _DYNAMIC).add(at).read() });
    let value =
        |wanted| entries.clone().take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted);
    // glibc has made the table's offset an address, unless it cannot write here.
    if let (Some([_, table]), Some([_, size])) = (value(DT_RELA), value(DT_RELASZ))
        && table > (&raw const __ehdr_start).addr()
    {
        let (start, end) = (table.next_multiple_of(PAGE), (table + size) / PAGE * PAGE);
        // SAFETY: these pages hold only the table, and would be read from the file again.
        unsafe { libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_DONTNEED) };
    }
}
