//! What a hook's payload or the wire cannot tell of a call, and who said it instead.

use std::str::FromStr;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::json::{Json, Object, Text};

/// The fields that may be stated, each with the member that a bare value stands for.
const FIELDS: [(&str, Option<&str>); 8] = [
    ("agent", Some("id")),
    ("model", Some("id")),
    ("context", None),
    ("policy", Some("decision")),
    ("authority", Some("rung")),
    ("human", Some("mode")),
    ("timing", None),
    ("metadata", None),
];

/// Values for members of a decision's fields, such as `policy.version`.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "serde_json::Map<String, serde_json::Value>")]
pub struct Stated(Vec<(&'static str, Text, Json)>);

impl Stated {
    /// Takes what may be stated, and passes over the rest.
    pub fn within(fields: &Json) -> Self {
        let members = FIELDS.into_iter().flat_map(|(field, bare)| match &fields[field] {
            Json::Object(members) => {
                members.clone().into_iter().map(|(key, value)| (field, key, value)).collect()
            }
            value => Vec::from_iter(bare.map(|key| (field, key.into(), value.clone()))),
        });
        Self(members.filter(|(.., value)| !value.is_null()).collect())
    }

    /// Sets the values, over any that are there, and names `source` for each in `stated_by`. An
    /// event that is no decision takes only its agent.
    pub fn apply(&self, event: &mut Object, source: &str) {
        let is_decision = event["kind"].as_str() == Some("decision");
        for (field, key, value) in &self.0 {
            if is_decision {
                set_member(event, "stated_by", &format!("{field}.{key}"), source.into());
            }
            if is_decision || *field == "agent" {
                set_member(event, field, key, value.clone());
            }
        }
    }

    fn checked(fields: Object) -> Result<Self> {
        let is_known = |name: &str, value: &Json| {
            let fits = |bare: Option<_>| bare.is_some() || value.as_object().is_some();
            FIELDS.into_iter().any(|(field, bare)| field == name && fits(bare))
        };
        match fields.iter().find(|(name, value)| !is_known(name, value)) {
            None => Ok(Self::within(&fields.clone().into())),
            Some((name, _)) => Err(Error::new(format!(
                "{name} cannot be stated; name a member, as in policy.version, of one of {}",
                FIELDS.map(|(field, _)| field).join(", ")
            ))),
        }
    }
}

fn set_member(fields: &mut Object, field: &str, key: &str, value: Json) {
    let mut members = fields[field].as_object().cloned().unwrap_or_default();
    members.set(key, value);
    fields.set(field, members);
}

impl TryFrom<serde_json::Map<String, serde_json::Value>> for Stated {
    type Error = Error;

    fn try_from(table: serde_json::Map<String, serde_json::Value>) -> Result<Self> {
        let json = Json::parse(serde_json::Value::from(table).to_string().as_bytes());
        Self::checked(json.map_err(Error::new)?.as_object().cloned().unwrap_or_default())
    }
}

/// `policy.version=218`
impl FromStr for Stated {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) = text
            .split_once('=')
            .ok_or_else(|| Error::new("give FIELD=VALUE, as in policy.version=218"))?;
        let nest = |value: Json, key| {
            let mut outer = Object::default();
            outer.set(key, value);
            outer.into()
        };
        let fields: Json = name.rsplit('.').fold(value.into(), nest);
        Self::checked(fields.as_object().cloned().unwrap_or_default())
    }
}

/// What the operator states. It wins over what an agent says of itself.
#[derive(Default)]
pub struct Operator {
    pub config: Stated,
    pub flags: Vec<Stated>,
}

impl Operator {
    pub fn apply(&self, event: &mut Object) {
        self.config.apply(event, "config");
        self.flags.iter().for_each(|stated| stated.apply(event, "flag"));
    }
}
