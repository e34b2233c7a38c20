//! The `peepsmith` command.

mod cli;

// See build.rs.
include!(concat!(env!("OUT_DIR"), "/link_llvm.rs"));

fn main() -> std::process::ExitCode {
    // SAFETY: no handler is installed. A write past the limit on file size then fails, and its draft is removed.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    cli::main()
}
