//! The `peepsmith` command.

mod cli;

// See build.rs.
include!(concat!(env!("OUT_DIR"), "/link_llvm.rs"));

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_freed_memory();
    // SAFETY: no handler is installed. A write past the limit on file size then fails, and its draft is removed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    cli::main()
}

/// Each proof makes and frees a Z3 context of many megabytes. By default glibc hands them back to the kernel, and
/// faulting them in again takes longer than a small proof does.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_freed_memory() {
    for (parameter, mebibytes) in [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TOP_PAD, 64), (libc::M_TRIM_THRESHOLD, 256)] {
        // SAFETY: it sets a number in the allocator, and no other thread has started.
        unsafe { libc::mallopt(parameter, mebibytes << 20) };
    }
}
