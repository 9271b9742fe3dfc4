//! What an agent had before it at a decision, as the JSON that a command is given.

use foldhash::HashSet;

use crate::error::{Error, Result};
use crate::evidence::{Checked, as_stored};
use crate::investigate::decision::Decision;
use crate::investigate::event::{Event, Slot};
use crate::investigate::window::Item;
use crate::investigate::{Inquiry, Value};
use crate::json::{Json, Object, Text};
use crate::{object, time};

/// A shorter text may well stand elsewhere by chance.
const MIN_ECHO_BYTES: usize = 24;

#[derive(Default)]
pub struct Scene {
    pub(super) input: Vec<u8>,
    /// Those of `prompt`, `template` and `state` that are given.
    pub parts: Vec<&'static str>,
    /// How many items of the window are given.
    pub items: usize,
    pub left_out: Vec<Text>,
    /// Items that were left out, but whose text the rest still holds.
    pub echoed: Vec<Text>,
    /// What the agent had and the store lacks, and why.
    pub unavailable: Vec<(Text, String)>,
}

impl Scene {
    /// Each of `without` is an item's id or a prefix of it, its call's id, its URI, or a part.
    pub fn of(inquiry: &Inquiry, decision: &Decision, without: &[String]) -> Result<Self> {
        let (mut scene, items) = (Self::default(), &decision.window.items);
        let parts = [
            ("prompt", Some(decision.record), "/context/prompt"),
            ("template", Some(decision.record), "/context/template"),
            ("state", decision.state, "/state"),
        ];
        let mut gone = HashSet::default();
        for typed in without {
            match parts.iter().find(|part| part.0 == typed) {
                Some((name, ..)) if items.iter().all(|item| !is_named(item, typed)) => {
                    scene.left_out.push((*name).into());
                }
                _ => gone.extend(positions_named(items, typed)?),
            }
        }

        let mut head = object! { "model": &decision.record.fields["model"] };
        for (name, holder, pointer) in parts {
            let holder = holder.filter(|_| scene.left_out.iter().all(|gone| gone != name));
            let value = holder.map(|it| scene.part(inquiry, name, it, pointer)).transpose()?;
            head.set(name, value);
        }
        scene.input.push(b'{');
        head.write_members(&mut scene.input);
        scene.input.extend(br#","window":["#);
        for (_, item) in items.iter().enumerate().filter(|(at, _)| !gone.contains(at)) {
            let item = Json::from(scene.item(inquiry, item)?);
            scene.input.extend((scene.items > 0).then_some(b','));
            item.write(&mut scene.input);
            scene.items += 1;
        }
        scene.input.extend(b"]}\n");

        for (_, item) in items.iter().enumerate().filter(|(at, _)| gone.contains(at)) {
            let spelled = match read(inquiry, item, &item.input.content)? {
                Value::Text(text) => as_stored(text.trim()),
                other => other.text().unwrap_or_default().into(),
            };
            let is_echoed = spelled.len() >= MIN_ECHO_BYTES
                && memchr::memmem::find(&scene.input, &spelled).is_some();
            scene.echoed.extend(is_echoed.then(|| name_of(item)));
            scene.left_out.push(name_of(item));
        }
        Ok(scene)
    }

    fn part(
        &mut self,
        inquiry: &Inquiry,
        name: &'static str,
        holder: &Checked,
        pointer: &str,
    ) -> Result<Json> {
        let is_claimed = Event::new(&holder.fields).has(&format!("{pointer}_sha256"));
        let value = self.given(name.into(), inquiry.value(holder, pointer)?, is_claimed);
        self.parts.extend((!value.is_null()).then_some(name));
        Ok(value)
    }

    fn item(&mut self, inquiry: &Inquiry, item: &Item) -> Result<Object> {
        let (input, read) = (&item.input, |slot| read(inquiry, item, slot));
        let mut fields = object! {
            "id": input.id.clone(),
            "source_type": input.source_type.clone(),
            "uri": read(&input.uri)?.into_json(),
            "as_of": input.time.map(time::rfc3339),
            "trust_level": &input.trust_level,
            "call": item.call.map(|call| inquiry.action(call)).transpose()?,
            "error": read(&input.error)?.into_json(),
        };
        let had_content = !input.error.is_present() && (!input.is_result || input.has_hash());
        fields.set("content", self.given(name_of(item), read(&input.content)?, had_content));
        Ok(fields)
    }

    /// Null for what the store lacks, since a note in its place would be read as the content.
    fn given(&mut self, name: Text, value: Value, was_there: bool) -> Json {
        let why = match value {
            Value::Unavailable(loss) => loss.to_string(),
            Value::Absent if was_there => "not recorded".into(),
            value => return value.into_json(),
        };
        self.unavailable.push((name, why));
        Json::Null
    }
}

fn read(inquiry: &Inquiry, item: &Item, slot: &Slot) -> Result<Value> {
    item.record().map_or(Ok(Value::Absent), |record| inquiry.read(record, slot))
}

fn uri_of<'i>(item: &'i Item) -> Option<&'i str> {
    if let Slot::Inline(uri) = &item.input.uri { uri.as_str() } else { None }
}

fn name_of(item: &Item) -> Text {
    item.input.id.as_deref().or(uri_of(item)).unwrap_or("a source").into()
}

fn ids_of<'i>(item: &'i Item) -> impl Iterator<Item = &'i str> {
    item.input.id.as_deref().into_iter().chain(item.call.map(|call| call.id()))
}

fn is_named(item: &Item, typed: &str) -> bool {
    ids_of(item).chain(uri_of(item)).any(|name| name == typed)
}

fn positions_named(items: &[Item], typed: &str) -> Result<Vec<usize>> {
    let those = |fits: &dyn Fn(&Item) -> bool| {
        Vec::from_iter((0..items.len()).filter(|at| fits(&items[*at])))
    };
    let exact = those(&|item| is_named(item, typed));
    if !exact.is_empty() {
        return Ok(exact);
    }
    let by_prefix =
        those(&|item| !typed.is_empty() && ids_of(item).any(|it| it.starts_with(typed)));
    match by_prefix.len() {
        1 => Ok(by_prefix),
        0 => Err(Error::new(format!("the decision's window has no item {typed}"))
            .hint("`agentaudit reconstruct DECISION` lists the window")),
        several => Err(Error::new(format!("{typed} is ambiguous: it fits {several} items"))
            .hint("give more of the id")),
    }
}
