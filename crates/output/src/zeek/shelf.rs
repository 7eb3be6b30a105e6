//! The files of the Zeek logs. Each is made when it gets its first row, as in Zeek.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use protocols::zeek::{Layout, Row};
use wire::Timestamp;

use crate::OutputError;
use crate::setup::{Entry, Setup};
use crate::sink::{Buffer, Carriage, Cover, FilePlan, Health, Sink};

const STAMP: &str = "%Y-%m-%d-%H-%M-%S";

pub struct Shelf {
    /// What each log's file is like, but for its name and cover.
    plan: FilePlan,
    is_json: bool,
    /// Where rows go in place of files.
    kafka: Option<Carriage>,
    /// Whether rows are discarded, as when settings are only checked.
    is_dry: bool,
    health: Arc<Health>,
    files: Mutex<Vec<Shelved>>,
}

struct Shelved {
    name: String,
    columns: String,
    sink: Arc<Sink>,
}

impl Shelf {
    pub fn open(setup: &mut Setup<'_>) -> Result<Arc<Self>, OutputError> {
        let options: &dyn protocols::Options = &Entry::section(setup.settings, "zeek-logs");
        let folder =
            options.text("dir").map_or(setup.environment.log_dir.clone(), |dir| setup.environment.log_dir.join(dir));
        options.choice("filetype", &[("regular", ()), ("kafka", ())], ())?;
        let kafka = setup.is_kafka(options)?.then(|| setup.carriage.clone()).flatten();
        Ok(Arc::new(Self {
            plan: setup.file_plan(options, &folder, "")?,
            is_json: options.choice("format", &[("tsv", false), ("json", true)], false)? || kafka.is_some(),
            kafka,
            health: setup.health(format_args!("the Zeek logs in {}", folder.display())),
            is_dry: setup.environment.check_only,
            files: Mutex::default(),
        }))
    }

    /// A worker's end of a log. `columns` are `name:type`, with blanks between them. A log whose
    /// columns have changed goes on in a new file.
    pub(super) fn log(&self, name: &str, columns: &str) -> Log {
        let (names, types): (Vec<&str>, Vec<&str>) =
            columns.split_whitespace().filter_map(|column| column.split_once(':')).unzip();
        let mut files = self.files();
        let known = files.iter().find(|file| file.name == name && file.columns == columns);
        let sink = known.map(|file| file.sink.clone()).unwrap_or_else(|| {
            let mut plan = FilePlan { cover: Some(self.cover(name, &names, &types)), ..self.plan.clone() };
            plan.name = plan.name.renamed(format!("{name}.log"));
            plan.rotation.share_budget(1);
            let health = self.health.clone();
            let sink = match &self.kafka {
                _ if self.is_dry => Sink::nowhere(health),
                Some(carriage) => carriage.sink(Some(name), Sink::BLOCK_SIZE),
                None => Sink::lazy_file(plan, health),
            };
            files.push(Shelved { name: name.to_owned(), columns: columns.to_owned(), sink: sink.clone() });
            sink
        });
        Log { layout: Layout::new(names.into_iter(), self.is_json), buffer: Buffer::new(sink) }
    }

    fn cover(&self, name: &str, names: &[&str], types: &[&str]) -> Cover {
        if self.is_json {
            return Cover::default();
        }
        let (names, types) = (names.join("\t"), types.join("\t"));
        let markers = "#separator \\x09\n#set_separator\t,\n#empty_field\t(empty)\n#unset_field\t-";
        Cover {
            first: format!("{markers}\n#path\t{name}\n#open\t{STAMP}\n#fields\t{names}\n#types\t{types}\n"),
            last: format!("#close\t{STAMP}\n"),
        }
    }

    pub fn reopen(&self) {
        self.files().iter().for_each(|file| file.sink.reopen());
    }

    pub fn close(&self) {
        self.files().iter().for_each(|file| file.sink.close());
    }

    fn files(&self) -> MutexGuard<'_, Vec<Shelved>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One worker's rows on their way to one log.
pub(super) struct Log {
    layout: Layout,
    buffer: Buffer,
}

impl Log {
    #[inline]
    pub fn row(&mut self, time: Timestamp, fill: impl FnOnce(&mut Row<'_>)) {
        self.buffer.record(time, |out| self.layout.line(out, fill));
    }

    pub fn flush(&mut self) {
        self.buffer.flush();
    }
}
