//! Runs the server, and carries lines, signals and the exit status between it and the client.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::message::Line;
use super::{Proxy, Route};
use crate::capture::framer::MAX_EVENT_BYTES;
use crate::error::{IoContext, Result};

const OUR_VARIABLES: &[u8] = b"AGENTAUDIT_";
const BUFFER_BYTES: usize = 64 << 10;
/// As much as is recorded of a line that is too long.
const KEPT_BYTES: usize = 1 << 20;

pub struct Server {
    child: Child,
    signals: Signals,
}

impl Server {
    pub fn start(program: &OsString, args: &[OsString]) -> Result<Self> {
        let signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])
            .cannot("handle", "signals")?;
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(OUR_VARIABLES) {
                command.env_remove(name);
            }
        }
        Ok(Self { child: command.spawn().cannot("start", program)?, signals })
    }

    /// Returns once the server has ended, and all that it wrote has been passed on. The thread that
    /// reads the client may still be waiting then, so the process has to exit.
    pub fn serve(mut self, proxy: Proxy) -> Result<ExitStatus> {
        let pipes = self.child.stdin.take().zip(self.child.stdout.take());
        let (input, output) = pipes.expect("both are piped");
        let (has_ended, while_running) = io::pipe().cannot("watch", "the server")?;
        let (proxy, is_drained) = (Arc::new(proxy), Arc::new(AtomicBool::new(false)));
        thread::spawn({
            let proxy = proxy.clone();
            move || carry_requests(&proxy, input)
        });
        thread::spawn({
            let (proxy, is_drained) = (proxy.clone(), is_drained.clone());
            move || {
                _ = carry_responses(&proxy, Output { output, has_ended });
                is_drained.store(true, Ordering::SeqCst);
                _ = signal_hook::low_level::raise(SIGCHLD);
            }
        });

        let (mut while_running, mut ended) = (Some(while_running), None);
        for signal in self.signals.forever() {
            match (Signal::from_named_raw(signal).filter(|_| signal != SIGCHLD), ended) {
                (Some(_), Some(_)) => break,
                (Some(signal), None) => _ = kill_process(Pid::from_child(&self.child), signal),
                (None, _) => ended = self.child.try_wait().cannot("wait for", "the server")?,
            }
            while_running.take_if(|_| ended.is_some());
            if ended.is_some() && is_drained.load(Ordering::SeqCst) {
                break;
            }
        }
        // It stays locked, so that the exit cuts no commit short.
        std::mem::forget(proxy.finish());
        self.child.wait().cannot("wait for", "the server")
    }
}

/// The server's input is closed when the client's ends.
fn carry_requests(proxy: &Proxy, mut server: ChildStdin) -> io::Result<()> {
    let mut lines = Lines::new(io::stdin().lock());
    while lines.advance()? {
        let (bytes, line) = lines.parsed();
        match proxy.hear_client(bytes, line) {
            Route::Pass => lines.pass_on(&mut server)?,
            Route::Refuse { reply, rest } => {
                lines.pass_on(&mut io::sink())?;
                _ = io::stdout().write_all(&reply.unwrap_or_default());
                server.write_all(&rest.unwrap_or_default())?;
            }
        }
    }
    Ok(())
}

/// Results are recorded even when the client has gone, since their calls have run.
fn carry_responses(proxy: &Proxy, server: Output) -> io::Result<()> {
    let mut lines = Lines::new(server);
    while lines.advance()? {
        let (bytes, line) = lines.parsed();
        proxy.hear_server(bytes, line);
        _ = lines.pass_on(&mut io::stdout().lock());
        proxy.lock().log.tidy();
    }
    Ok(())
}

struct Lines<R> {
    reader: BufReader<R>,
    /// The current line, up to the limit.
    line: Vec<u8>,
}

impl<R: Read> Lines<R> {
    fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, reader), line: Vec::new() }
    }

    fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.line.shrink_to(BUFFER_BYTES);
        let mut limited = self.reader.by_ref().take(MAX_EVENT_BYTES as u64);
        Ok(limited.read_until(b'\n', &mut self.line)? > 0)
    }

    fn is_cut(&self) -> bool {
        self.line.len() == MAX_EVENT_BYTES && !self.line.ends_with(b"\n")
    }

    fn parsed(&self) -> (&[u8], Result<Line, String>) {
        if !self.is_cut() {
            return (&self.line, Line::parse(&self.line));
        }
        let limit = MAX_EVENT_BYTES >> 20;
        let error = format!("past the limit of {limit} MiB; only its start is kept");
        (&self.line[..KEPT_BYTES], Err(error))
    }

    /// Writes the whole line, however long.
    fn pass_on(&mut self, to: &mut impl Write) -> io::Result<()> {
        to.write_all(&self.line)?;
        while self.is_cut() && self.advance()? {
            to.write_all(&self.line)?;
        }
        to.flush()
    }
}

/// What the server writes. It ends with the server, even if a process that it left holds the pipe.
struct Output {
    output: ChildStdout,
    has_ended: io::PipeReader,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waits =
            [PollFd::new(&self.output, PollFlags::IN), PollFd::new(&self.has_ended, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waits, None))?;
        if waits[0].revents().is_empty() { Ok(0) } else { self.output.read(buffer) }
    }
}
