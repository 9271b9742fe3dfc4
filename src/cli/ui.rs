//! The two output streams: results on stdout, everything else on stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::time::Duration;

use agentaudit::error::{Error, Result};
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use rustix::termios::tcgetwinsize;

use super::text::{safe, safe_json};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const STRONG: Style = Style::new().bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const PLAIN: Style = Style::new();

const PIPE_WIDTH: usize = 100;
const WIDTHS: (usize, usize) = (40, 1000);

/// Writes to stdout. Once the reader has gone, writes succeed and do nothing, so that a command
/// piped into `head` still ends with its true status.
pub struct Ui {
    out: BufWriter<Stdout>,
    closed: bool,
    colour: bool,
    terminal: bool,
}

impl Ui {
    pub fn new() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let (out, terminal) =
            (BufWriter::with_capacity(1 << 16, io::stdout()), io::stdout().is_terminal());
        Self { out, closed: false, colour, terminal }
    }

    /// `text` in a style, if stdout takes colour.
    pub fn paint(&self, style: Style, text: impl Display) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.to_string() }
    }

    pub fn is_terminal(&self) -> bool {
        self.terminal
    }

    /// The columns that a line of stdout may fill.
    pub fn width(&self) -> usize {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        // What is piped to `head` or `less` ends up on the terminal that stderr is on.
        let size = tcgetwinsize(io::stdout()).or_else(|_| tcgetwinsize(io::stderr()));
        let actual = size.ok().map(|size| size.ws_col.into());
        let width = asked.into_iter().chain(actual).find(|width| *width > 0);
        width.unwrap_or(PIPE_WIDTH).clamp(WIDTHS.0, WIDTHS.1)
    }

    /// Whether the reader of stdout has gone, so that there is no use in saying more.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether a person is likely to be reading stderr.
    pub fn is_attended(&self) -> bool {
        io::stderr().is_terminal()
    }

    pub fn json(&mut self, value: &impl serde::Serialize) -> Result<()> {
        self.raw_json(&serde_json::to_string(value).map_err(io::Error::from)?, "\n")
    }

    /// Compact JSON, or a part of it, and then `end`. Only a terminal gets other bytes than these.
    pub fn raw_json(&mut self, json: &str, end: &str) -> Result<()> {
        match self.terminal {
            true => write!(self, "{}{end}", safe_json(json))?,
            false => write!(self, "{json}{end}")?,
        }
        Ok(())
    }

    /// A line on stderr.
    pub fn say(&self, message: &str) {
        _ = writeln!(io::stderr(), "{}", safe(message));
    }

    pub fn warn(&self, message: &str) {
        label(DOUBTFUL, "warning", message);
    }

    pub fn hint(&self, message: &str) {
        label(Style::new().bold(), "hint", message);
    }

    pub fn error(&self, error: &Error) {
        label(BAD, "error", &error.in_full());
        error.next_step().inspect(|step| self.hint(step));
    }

    /// A bar on stderr, if that is a terminal. `template` is indicatif's.
    pub fn progress(&self, length: Option<u64>, template: &str) -> ProgressBar {
        let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        bar
    }

    /// A spinner that shows only once the work has taken a moment.
    pub fn spinner(&self, message: &'static str) -> ProgressBar {
        let label = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let ticks = state.elapsed().as_millis() as usize / 200;
            if ticks > 0 {
                _ = write!(out, "{} {message}", ['-', '\\', '|', '/'][ticks % 4]);
            }
        };
        let bar = self.progress(None, "{label}");
        bar.set_style(bar.style().with_key("label", label));
        bar
    }

    pub fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }

    fn unless_closed<T>(
        &mut self,
        otherwise: T,
        write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<T>,
    ) -> io::Result<T> {
        if !self.closed {
            match write(&mut self.out) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.closed = true,
                result => return result,
            }
        }
        Ok(otherwise)
    }
}

impl Write for Ui {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(bytes.len(), |out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed((), Write::flush)
    }
}

fn label(style: Style, label: &str, message: &str) {
    _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", safe(message));
}
