//! Words for times, sizes, ids, agents and calls.

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::format::record::{Kind, id_of};
use agentaudit::investigate::Value;
use agentaudit::investigate::event::Event;
use agentaudit::json::{Json, from_pointer_token};
use agentaudit::time::Time;
use chrono::TimeDelta;

use super::harness::readable;
use super::line::{Line, flat, joined, plain, styled};
use super::page::Page;
use crate::cli::text::shell_word;
use crate::cli::ui::{FAINT, NAME, PLAIN, STRONG};

const MAX_NAME_CHARS: usize = 200;
const MAIN_ARGUMENTS: [&str; 11] = [
    "command",
    "cmd",
    "sql",
    "query",
    "url",
    "pattern",
    "file_path",
    "notebook_path",
    "path",
    "code",
    "skill",
];
/// An argument cut shorter than this says nothing.
const MIN_SHARE: usize = 32;

pub fn moment(time: Time) -> String {
    time.format("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn clock(time: Time) -> String {
    time.format("%H:%M:%S").to_string()
}

/// In its two largest units, such as `3m 20s`.
pub fn duration(span: TimeDelta) -> String {
    let seconds = span.num_seconds().unsigned_abs();
    let parts = [
        (seconds / 86400, 'd'),
        (seconds / 3600 % 24, 'h'),
        (seconds / 60 % 60, 'm'),
        (seconds % 60, 's'),
    ];
    let parts = parts.iter().skip_while(|part| part.0 == 0).take(2).filter(|part| part.0 > 0);
    let words = Vec::from_iter(parts.map(|(number, unit)| format!("{number}{unit}")));
    if words.is_empty() { "<1s".into() } else { words.join(" ") }
}

/// How old something from `then` was at `now`.
pub fn age(then: Time, now: Time) -> String {
    let ahead = (then - now).num_seconds() > 0;
    format!("{} {}", duration(now - then), if ahead { "in the future" } else { "old" })
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// An id as it would be typed.
pub fn id(id: &str) -> Line {
    styled(NAME, shell_word(id))
}

/// `--run` with this id, which may itself look like a flag.
pub fn run_flag(run: &str) -> String {
    format!("--run{}{}", if run.starts_with('-') { '=' } else { ' ' }, shell_word(run))
}

/// The words that name a record to a command.
pub fn record_in_run(id: &str, run: &str) -> String {
    format!("{} {}", shell_word(id), run_flag(run))
}

/// The command that shows a run.
pub fn reconstruct_run(run: &str) -> String {
    match run.starts_with('-') {
        true => format!("reconstruct last {}", run_flag(run)),
        false => format!("reconstruct {}", shell_word(run)),
    }
}

/// A short value of any type.
pub fn word(value: &Json) -> Line {
    flat(PLAIN, Value::of(value).text().unwrap_or_default(), MAX_NAME_CHARS)
}

/// `prefix` and the value, if there is one.
pub fn tagged(prefix: &str, value: &Json) -> Line {
    let word = word(value);
    if word.is_empty() { word } else { plain(prefix) + word }
}

pub fn short_hash(digits: &str) -> Line {
    let digits = digits.strip_prefix("sha256:").unwrap_or(digits);
    match digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        true => plain(format!("sha256:{}", &digits[..digits.len().min(12)])),
        false => flat(PLAIN, digits, MAX_NAME_CHARS),
    }
}

pub fn agent(event: &Event) -> Line {
    let agent = event.get("/agent");
    joined(" ", [word(&id_of(agent).into()), word(&agent["version"])])
}

pub const AS_REQUESTED: &str = " (as requested)";

pub fn model(event: &Event) -> Line {
    match (id_of(event.get("/model")), word(event.get("/model/requested"))) {
        (None, requested) if !requested.is_empty() => requested + plain(AS_REQUESTED),
        (id, _) => word(&id.into()),
    }
}

pub fn is_call(record: &Checked) -> bool {
    record.kind == Kind::Decision && Event::new(&record.fields).has("/action/tool")
}

pub fn tool(record: &Checked) -> Line {
    let name = Value::of(&record.fields["action"]["tool"]);
    flat(STRONG, name.text().unwrap_or("?"), MAX_NAME_CHARS)
}

impl Page<'_> {
    /// A call's tool and arguments for about `room` columns. The one that says what the call acts on
    /// comes first and whole, and the others share what is left.
    pub fn call(&self, record: &Checked, room: usize) -> Result<Line> {
        let (tool, args) = (tool(record), self.inquiry.restored(record, "/action/args")?);
        let show =
            |style, value: &Json| flat(style, Value::of(value).text().unwrap_or("null"), room);
        let Some(object) = args.as_object() else {
            return Ok(joined(
                "  ",
                [tool, self.preview(&Value::of(&args), PLAIN, room.div_ceil(self.width))],
            ));
        };
        let main = MAIN_ARGUMENTS
            .into_iter()
            .find(|name| object[name].as_str().is_some() || !object[name].items().is_empty());
        let start =
            joined("  ", [tool].into_iter().chain(main.map(|name| show(PLAIN, &object[name]))));

        let style = if main.is_some() { FAINT } else { PLAIN };
        // What an agent says of its own command gives way to the command.
        let is_aside = |name: &str, value: &Json| {
            matches!((main, name), (Some("command" | "cmd"), "description"))
                && start.width() + name.len() + show(FAINT, value).width()
                    > (self.width / 2).saturating_sub(8)
        };
        let others =
            object.iter().filter(|(name, value)| Some(*name) != main && !is_aside(name, value));
        let others = others.take(room);
        let (names, values): (Vec<_>, Vec<_>) = others
            .map(|(name, value)| (flat(FAINT, name, 40) + styled(FAINT, "="), show(style, value)))
            .unzip();
        let used = start.width() + 2 + names.iter().map(|name| name.width() + 1).sum::<usize>();
        let share = fair_share(&values, room.saturating_sub(used)).max(MIN_SHARE);
        let others = names.into_iter().zip(values).map(|(name, value)| name + value.clipped(share));
        Ok(joined("  ", [start, joined(" ", others)]))
    }

    /// What a record is about, in about `room` columns.
    pub fn gist(&self, record: &Checked, room: usize) -> Result<Line> {
        if is_call(record) {
            return self.call(record, room);
        }
        let event = Event::new(&record.fields);
        let places = [
            "/title",
            event.body_pointer(),
            "/value",
            "/error",
            "/action",
            "/reason",
            "/draft/after",
        ];
        let value = match places.into_iter().find(|pointer| event.slot(pointer).is_present()) {
            Some(pointer) => readable(record, self.inquiry.value(record, pointer)?),
            None => own_fields(record),
        };
        Ok(joined(
            "  ",
            [word(event.get("/uri")), self.preview(&value, PLAIN, room.div_ceil(self.width))],
        ))
    }
}

/// What the line holds beside the envelope and the fields that every view shows.
pub fn own_fields(record: &Checked) -> Value {
    let shown = [
        "kind",
        "run_id",
        "id",
        "timestamp",
        "agent",
        "model",
        "parent_run_id",
        "type",
        "decision_id",
        "source_type",
        "uri",
    ];
    let is_own = |key: &str| {
        !shown.contains(&key) && !agentaudit::format::record::RESERVED_KEYS.contains(&key)
    };
    let members = record.fields.iter().filter(|(key, value)| is_own(key) && !value.is_null());
    let members = Vec::from_iter(members.map(|(key, value)| (key.into(), value.clone())));
    if members.is_empty() { Value::Absent } else { Value::of(&Json::Object(members.into())) }
}

/// The greatest width to which the longer lines can be cut so that all fit in `room`.
fn fair_share(lines: &[Line], mut room: usize) -> usize {
    let mut widths = Vec::from_iter(lines.iter().map(Line::width));
    widths.sort_unstable();
    for (done, width) in widths.iter().enumerate() {
        let share = room / (widths.len() - done);
        if *width > share {
            return share;
        }
        room -= width;
    }
    usize::MAX
}

/// A JSON Pointer as the docs write a field.
pub fn field_name(pointer: &str) -> Line {
    let name = from_pointer_token(&pointer.trim_start_matches('/').replace('/', "."));
    flat(STRONG, &name, MAX_NAME_CHARS)
}
