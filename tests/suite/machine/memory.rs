//! What a device and a signal handler can see of optimized code.

use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, OpAccess};

use super::tool;
use crate::common::Folder;

/// Links `driver` with the watcher and runs it. Gives each load and store with its offset and size, each change to
/// the device, and each result.
fn watch(folder: &Folder, driver: &str) -> Vec<String> {
    tool(folder, "gcc", &["watch.o", driver, "-o", "watched"]);
    let mut events = Vec::new();
    for line in tool(folder, folder.path("watched").to_str().unwrap(), &[]).lines() {
        let ["access", offset, code] = line.split(' ').collect::<Vec<_>>()[..] else {
            events.push(line.to_owned());
            continue;
        };
        let bytes: Vec<u8> =
            (0..code.len()).step_by(2).map(|at| u8::from_str_radix(&code[at..at + 2], 16).unwrap()).collect();
        let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
        let kinds: &[&str] = match InstructionInfoFactory::new().info(&instruction).used_memory()[0].access() {
            OpAccess::Write => &["store"],
            OpAccess::ReadWrite => &["load", "store"],
            _ => &["load"],
        };
        events.extend(kinds.iter().map(|kind| format!("{kind} {} at {offset}", instruction.memory_size().size())));
    }
    events
}

#[test]
fn a_device_and_a_signal_handler_see_no_difference() {
    let folder = Folder::new();
    folder.write("device.c", include_str!("../../cases/machine/device.c"));
    folder.write("watch.c", include_str!("../../cases/machine/watch.c"));
    tool(&folder, "gcc", &["-O1", "-c", "watch.c"]);
    for level in ["-O0", "-O1", "-O2"] {
        tool(&folder, "gcc", &[level, "-g", "-S", "device.c"]);
        let expected = watch(&folder, "device.s");
        assert!(expected.len() > 100, "{expected:?}");
        for goal in ["speed", "size"] {
            folder.run(&["opt", "device.s", "--goal", goal, "-o", "better.s"], 0);
            assert!(folder.read("better.s").lines().count() < folder.read("device.s").lines().count(), "{level}");
            assert_eq!(watch(&folder, "better.s"), expected, "{level} for {goal}");
        }
    }
    for level in ["-O0", "-O2"] {
        tool(&folder, "clang-22", &[level, "-fPIC", "-c", "device.c", "-o", "reference.o"]);
        tool(&folder, "clang-22", &[level, "-fPIC", "-c", "-emit-llvm", "device.c"]);
        folder.run(&["compile", "device.bc"], 0);
        assert_eq!(watch(&folder, "device.o"), watch(&folder, "reference.o"), "compiled from {level}");
    }
}
