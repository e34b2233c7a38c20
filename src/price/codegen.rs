//! The way to `codegen.cpp`, which runs LLVM's code generator.
//!
//! Each back end that is linked into a program slows down its every start. So the C++ is a small shared object over
//! the shared libLLVM, which has them all. It is kept inside this library, and loaded when it is first needed.

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::sync::LazyLock;

use serde::Serialize;

use super::Error;
use crate::ir::Target;
use crate::rules::Price;

/// See build.rs.
static SHARED_OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/codegen.so"));
static SERVE: LazyLock<Result<Serve, String>> = LazyLock::new(|| load().map_err(|error| error.to_string()));

/// The machine code of one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Code {
    /// Its symbol.
    pub name: String,
    /// What it costs.
    pub price: Price,
    /// Its instructions and the labels of its blocks, one to a line, as `llc` spells them.
    pub assembly: Vec<String>,
}

/// Compiles each function that `module` defines, as `llc -O2` does. The module is LLVM IR, as text or bitcode.
///
/// Without a `target`, it is compiled for its own triple, or else for x86-64, and each function for its own processor.
pub fn compile(module: &[u8], target: Option<&Target>) -> Result<Vec<Code>, Error> {
    Ok(serve(Task::PriceAndList, module, target)?.functions)
}

/// Fails unless LLVM can generate code for `target`.
pub fn check_target(target: &Target) -> Result<(), Error> {
    prices("define void @f() { ret void }", target).map(drop)
}

/// Like [`compile`], where only the prices are wanted.
pub(super) fn prices(module: &str, target: &Target) -> Result<Vec<Price>, Error> {
    Ok(serve(Task::Price, module.as_bytes(), Some(target))?.functions.into_iter().map(|code| code.price).collect())
}

/// What `opt -O2` makes of `module` for `target`.
pub(super) fn optimize(module: &str, target: &Target) -> Result<String, Error> {
    Ok(serve(Task::Optimize, module.as_bytes(), Some(target))?.message)
}

type Serve = unsafe extern "C" fn(&Request) -> bool;

#[repr(C)]
struct Text(*const u8, usize);

#[repr(u32)]
enum Task {
    Price,
    PriceAndList,
    Optimize,
}

#[repr(C)]
struct Request {
    task: Task,
    module: Text,
    triple: Text,
    cpu: Text,
    features: Text,
    receiver: *mut Reply,
    function: unsafe extern "C" fn(&mut Reply, &Text, &Price, &Text),
    message: unsafe extern "C" fn(&mut Reply, &Text),
}

#[derive(Default)]
struct Reply {
    functions: Vec<Code>,
    message: String,
}

impl Text {
    /// # Safety
    /// It must point to that many live bytes.
    unsafe fn read(&self) -> String {
        // SAFETY: the caller says so. Only an empty text may have a null pointer.
        let bytes = if self.1 == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, self.1) } };
        String::from_utf8_lossy(bytes).into_owned()
    }
}

unsafe extern "C" fn receive_function(reply: &mut Reply, name: &Text, &price: &Price, assembly: &Text) {
    // SAFETY: the texts live until this returns.
    let (name, assembly) = unsafe { (name.read(), assembly.read()) };
    let lines = assembly.lines().map(|line| line.trim().replace('\t', " ")).filter(|line| !line.is_empty());
    reply.functions.push(Code { name, price, assembly: lines.collect() });
}

unsafe extern "C" fn receive_message(reply: &mut Reply, text: &Text) {
    // SAFETY: the text lives until this returns.
    reply.message = unsafe { text.read() };
}

fn serve(task: Task, module: &[u8], target: Option<&Target>) -> Result<Reply, Error> {
    let serve = SERVE.clone().map_err(Error::Unavailable)?;
    // LLVM's parser reads up to a zero byte.
    let terminated = [module, &[0]].concat();
    let [triple, cpu, features] = target.map_or([""; 3], Target::for_llvm).map(|it| Text(it.as_ptr(), it.len()));
    let mut reply = Reply::default();
    let request = Request {
        task,
        module: Text(terminated.as_ptr(), module.len()),
        triple,
        cpu,
        features,
        receiver: &raw mut reply,
        function: receive_function,
        message: receive_message,
    };
    // SAFETY: the request is laid out as the C++ declares it, and all that it points to outlives the call.
    if unsafe { serve(&request) } {
        return Ok(reply);
    }
    let target = target.map_or("the module's own target", Target::name).to_owned();
    Err(Error::Refused { target, cause: reply.message.trim_end().to_owned() })
}

fn load() -> io::Result<Serve> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"peepsmith-codegen".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(SHARED_OBJECT)?;
    // The loader knows the library by this path, so the descriptor must never come to name another.
    let path = CString::new(format!("/proc/self/fd/{}", file.into_raw_fd()))?;
    // SAFETY: the library is ours, is never unloaded, and defines this function with this type.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL);
        let function = if library.is_null() { library } else { libc::dlsym(library, c"peepsmith_serve".as_ptr()) };
        if function.is_null() {
            return Err(io::Error::other(CStr::from_ptr(libc::dlerror()).to_string_lossy()));
        }
        Ok(std::mem::transmute::<*mut c_void, Serve>(function))
    }
}
