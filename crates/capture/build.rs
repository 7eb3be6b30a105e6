//! Compiles the C parts, which the crate then embeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=bpf");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    if cfg!(feature = "dpdk") {
        compile_dpdk_shim(&out).unwrap_or_else(|reason| {
            println!("cargo::error=the dpdk feature needs pkg-config and DPDK 21.11 or later (libdpdk-dev)");
            reason.lines().for_each(|line| println!("cargo::error={line}"));
        });
    }
    compile_bpf_programs(&out)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Each `bpf/NAME.c` becomes `NAME.o`. Where that fails the object is empty, and lapwing works without it.
fn compile_bpf_programs(out: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=CLANG");
    let clang = env::var("CLANG").unwrap_or_else(|_| "clang".to_owned());
    let target = if variable("CARGO_CFG_TARGET_ENDIAN") == "big" { "bpfeb" } else { "bpfel" };
    let kernel_headers = format!("/usr/include/{}-linux-gnu", env::consts::ARCH);
    for entry in fs::read_dir("bpf")? {
        let source = entry?.path();
        let Some(name) = source.file_name().filter(|_| source.extension() == Some("c".as_ref())) else { continue };
        let object = out.join(name).with_extension("o");
        let mut command = Command::new(&clang);
        command.args(["-target", target, "-O2", "-g", "-idirafter", &kernel_headers, "-c"]);
        if let Err(reason) = run(command.arg(&source).arg("-o").arg(&object)) {
            println!("cargo::warning=building without {}, which some live features need", source.display());
            reason.lines().for_each(|line| println!("cargo::warning={line}"));
            // Try again once something has been installed.
            println!("cargo::rerun-if-changed=/usr/bin");
            fs::write(object, [])?;
        }
    }
    Ok(())
}

/// A shared object, which alone is linked to DPDK's libraries.
fn compile_dpdk_shim(out: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-changed=dpdk/shim.c");
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    let ask = |question| run(Command::new("pkg-config").args([question, "libdpdk"]));
    println!("cargo::rustc-env=DPDK_VERSION={}", ask("--modversion")?.trim());
    let mut command = Command::new(env::var("CC").unwrap_or_else(|_| "cc".to_owned()));
    command.args(["-O2", "-shared", "-fPIC", "dpdk/shim.c", "-o"]).arg(out.join("dpdk-shim.so"));
    run(command.args(ask("--cflags")?.split_whitespace()).args(ask("--libs")?.split_whitespace())).map(drop)
}

/// What the command printed, or why it failed.
fn run(command: &mut Command) -> Result<String, String> {
    let output =
        command.output().map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
}
