//! One run of `lapwing`, in the background.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub const LAPWING: &str = env!("CARGO_BIN_EXE_lapwing");
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Gives what `look` finds, as soon as it finds something.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    for found in std::iter::repeat_with(look).take_while(|_| start.elapsed() < PATIENCE) {
        match found {
            Some(found) => return found,
            None => std::thread::sleep(Duration::from_millis(250)),
        }
    }
    panic!("waited in vain for {what}")
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Dropping it is `kill -9`. If the test has failed, what it printed is shown.
pub struct Program {
    child: Child,
    log: PathBuf,
}

impl Program {
    /// `args` has blanks between them.
    pub fn start(mut command: Command, folder: &Path, name: &str, args: &str) -> Self {
        let log = folder.join(format!("{name}.txt"));
        let file = File::create(&log).unwrap();
        command.args(args.split(' ')).current_dir(folder).stdout(file.try_clone().unwrap()).stderr(file);
        Self { child: command.spawn().unwrap(), log }
    }

    pub fn printed(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn once_it_says(mut self, text: &str) -> Self {
        until(text, || {
            assert_eq!(self.child.try_wait().unwrap(), None);
            self.printed().contains(text)
        });
        self
    }

    /// Waits for it to end, which it must do with success, and gives what it printed.
    #[track_caller]
    pub fn ended(mut self) -> String {
        assert!(eventually("the end", || self.child.try_wait().unwrap()).success());
        self.printed()
    }

    #[track_caller]
    pub fn stop(self) -> String {
        kill(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGTERM).unwrap();
        self.ended()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.printed());
        }
    }
}
