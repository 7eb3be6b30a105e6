//! Compiles the C parts, which the crate then embeds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=bpf");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    compile_bpf_programs(&PathBuf::from(variable("OUT_DIR")))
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
            println!("cargo::warning=building without {}, so without AF_XDP or bypass in the kernel", source.display());
            reason.lines().for_each(|line| println!("cargo::warning={line}"));
            // Try again once something has been installed.
            println!("cargo::rerun-if-changed=/usr/bin");
            fs::write(object, [])?;
        }
    }
    Ok(())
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
