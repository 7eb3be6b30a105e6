//! A Redis list, channel or stream. A block of records goes out as one pipeline of commands.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use platform::UnixStream;
use protocols::{BadOption, Options};

use super::{Block, Destination, Health};

/// How long the server may take to read or to answer.
const PATIENCE: Duration = Duration::from_secs(10);
/// Far above the counts, ids and error messages that these commands are answered with.
const LONGEST_REPLY: u64 = 4096;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Redis {
    /// A host, or the path of a Unix socket.
    server: String,
    port: u16,
    /// The words of the command that logs in, if one is needed.
    login: Vec<String>,
    /// The words that come before each record.
    command: Vec<String>,
    connection: Option<BufReader<Box<dyn Stream>>>,
}

impl Redis {
    /// Reads the `redis` settings of an output.
    pub fn read(options: &dyn Options) -> Result<Self, BadOption> {
        let modes = [
            ("list", "LPUSH"),
            ("lpush", "LPUSH"),
            ("rpush", "RPUSH"),
            ("channel", "PUBLISH"),
            ("publish", "PUBLISH"),
            ("stream", "XADD"),
            ("xadd", "XADD"),
        ];
        let verb = options.choice("redis.mode", &modes, "LPUSH")?;
        let mut command = vec![verb, options.text("redis.key").unwrap_or("suricata")];
        let length: u64 = options.size("redis.stream-maxlen", 100_000)?;
        let length = length.to_string();
        if verb == "XADD" {
            let exactness = if options.flag("redis.stream-trim-exact", false)? { "=" } else { "~" };
            command.extend(["MAXLEN", exactness, &length].into_iter().filter(|_| length != "0"));
            command.extend(["*", "eve"]);
        }
        let login = options
            .text("redis.password")
            .map(|password| [Some("AUTH"), options.text("redis.username"), Some(password)]);
        Ok(Self {
            server: options.text("redis.server").unwrap_or("127.0.0.1").to_owned(),
            port: options.parsed("redis.port", "a port", |text| text.parse().ok())?.unwrap_or(6379),
            login: login.into_iter().flatten().flatten().map(str::to_owned).collect(),
            command: command.into_iter().map(str::to_owned).collect(),
            connection: None,
        })
    }

    pub fn name(&self) -> String {
        format!("Redis at {}", self.server)
    }

    fn dial(&self) -> io::Result<Box<dyn Stream>> {
        if self.server.contains('/') {
            let stream = UnixStream::connect(&self.server)?;
            stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)))?;
            return Ok(Box::new(stream));
        }
        // On the relay's thread, where waiting for the system to give up holds up nothing else.
        let stream = TcpStream::connect((&self.server[..], self.port))?;
        stream.set_read_timeout(Some(PATIENCE)).and(stream.set_write_timeout(Some(PATIENCE)))?;
        Ok(Box::new(stream))
    }

    fn connect(&self) -> io::Result<BufReader<Box<dyn Stream>>> {
        let mut connection = BufReader::new(self.dial()?);
        if !self.login.is_empty() {
            connection.get_mut().write_all(&encode(&self.login, None))?;
            reply(&mut connection)?.map_err(io::Error::other)?;
        }
        Ok(connection)
    }

    /// Sends the records after the first `answered`, and counts on as their answers come.
    fn send(&mut self, block: &Block, answered: &mut usize, health: &Health) -> io::Result<()> {
        let mut connection = self.connection.take().map_or_else(|| self.connect(), Ok)?;
        let commands =
            block.records().skip(*answered).map(|record| encode(&self.command, Some(record.trim_ascii_end())));
        connection.get_mut().write_all(&commands.collect::<Vec<_>>().concat())?;
        while *answered < block.marks.len() {
            reply(&mut connection)?.unwrap_or_else(|refusal| health.lose(1, refusal));
            *answered += 1;
        }
        self.connection = Some(connection);
        Ok(())
    }
}

impl Destination for Redis {
    fn write(&mut self, block: &Block, health: &Health) {
        let mut answered = 0;
        // The second try is on a new connection, in case the server has restarted.
        if let Err(error) = self.send(block, &mut answered, health).or_else(|_| self.send(block, &mut answered, health))
        {
            health.lose(block.marks.len() - answered, error);
        }
    }
}

fn encode(words: &[String], record: Option<&[u8]>) -> Vec<u8> {
    let mut out = format!("*{}\r\n", words.len() + record.iter().len()).into_bytes();
    for word in words.iter().map(String::as_bytes).chain(record) {
        out.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    out
}

/// Reads one answer, which may be the server's refusal.
fn reply(connection: &mut impl BufRead) -> io::Result<Result<(), String>> {
    let mut line = || {
        let mut line = String::new();
        connection.by_ref().take(LONGEST_REPLY).read_line(&mut line)?;
        line.strip_suffix("\r\n").map(str::to_owned).ok_or_else(|| io::Error::other("the server broke off"))
    };
    match line()?.split_at_checked(1) {
        Some(("+" | ":", _)) => Ok(Ok(())),
        Some(("$", _)) => line().map(|_| Ok(())),
        Some(("-", refusal)) => Ok(Err(refusal.to_owned())),
        _ => Err(io::Error::other("the answer is not that of a Redis server")),
    }
}
