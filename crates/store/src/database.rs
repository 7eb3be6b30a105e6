//! The file, its schema and the connections to it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::Error;

/// Marks a file as ours: "lapw".
const APPLICATION_ID: i32 = 0x6c61_7077;
/// Each takes the schema to the next version. A store's version is how many it has had.
const MIGRATIONS: &[&str] = &[include_str!("schema-1.sql"), include_str!("schema-2.sql")];
/// How long to wait for another program's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const BUSY_PAUSE: Duration = Duration::from_millis(10);

/// A commit survives the end of the program. A power cut may undo the latest ones, but only whole.
const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -131072;
    PRAGMA wal_autocheckpoint = 16384;
    PRAGMA journal_size_limit = 268435456;
    PRAGMA temp_store = MEMORY;";

/// Whether SQLite was compiled with the flag in `.cargo/config.toml`, which `cargo install --git` does not read.
pub fn allocates_without_lock() -> bool {
    let question = "SELECT sqlite_compileoption_used('DEFAULT_MEMSTATUS=0')";
    Connection::open_in_memory().and_then(|memory| memory.query_row(question, [], |row| row.get(0))).unwrap_or(false)
}

/// Neither limit applies to the latest alert of a group that has a star or a comment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    /// The most bytes that the store may use.
    pub size: Option<u64>,
    /// How long after its timestamp an event is kept.
    pub age: Option<SignedDuration>,
}

/// Any number of threads may share a store. Reading never waits for writing.
pub struct Store {
    path: PathBuf,
    pub(crate) retention: Retention,
    /// These close before the writer, which as the last connection can then fold its log into the file.
    idle_readers: Mutex<Vec<Connection>>,
    /// Held while waiting for `writer`, so that a run of batches cannot starve an analyst's change.
    turn: Mutex<()>,
    writer: Mutex<Connection>,
}

impl Store {
    /// Opens the store, which is made or brought up to date if need be.
    pub fn open(path: &Path, retention: Retention) -> Result<Self, Error> {
        let unusable = |reason: String| Error::Unusable { path: path.to_owned(), reason };
        // An absolute path cannot be taken for one of SQLite's URIs.
        let path = std::path::absolute(path).map_err(|error| unusable(error.to_string()))?;
        if !path.exists() {
            let private = platform::creating_with_mode(0o600).append(true).create(true).open(&path);
            private.map_err(|error| unusable(error.to_string()))?;
        }
        let writer = open_writer(&path).map_err(|error| unusable(error.to_string()))?;
        Ok(Self { path, retention, turn: Mutex::default(), writer: Mutex::new(writer), idle_readers: Mutex::default() })
    }

    /// Does all of the work or none of it.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let turn = lock(&self.turn);
        let mut writer = lock(&self.writer);
        drop(turn);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let outcome = work(&transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }

    /// The work sees the store as it was at one moment.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let idle = lock(&self.idle_readers).pop();
        let mut reader = idle.map_or_else(|| connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok)?;
        let outcome = work(&*reader.transaction()?);
        lock(&self.idle_readers).push(reader);
        outcome
    }
}

/// A panic rolls its transaction back, so what a poisoned lock guards is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn connect(path: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.pragma_update(None, "cache_size", -32768)?;
    Ok(connection)
}

fn open_writer(path: &Path) -> Result<Connection, Box<dyn std::error::Error>> {
    let mut writer = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    writer.pragma_update(None, "page_size", 8192)?;
    let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let number = |sql| transaction.query_row(sql, [], |row| row.get::<_, i32>(0));
    if number("PRAGMA application_id")? != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0 {
        return Err("it is another program's database".into());
    }
    let version = number("PRAGMA user_version")?;
    let pending = usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..));
    let pending = pending.ok_or_else(|| format!("a later lapwing wrote it, with version {version} of the schema"))?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    transaction.commit()?;
    // While another program opens a new store too, SQLite refuses to change its journal and does not wait.
    let start = Instant::now();
    while let Err(error) = writer.execute_batch(WRITER_SETTINGS) {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || start.elapsed() > BUSY_TIMEOUT {
            return Err(error.into());
        }
        std::thread::sleep(BUSY_PAUSE);
    }
    Ok(writer)
}
