//! Plans what age does to each segment.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::NaiveTime;

use super::Upkeep;
use super::plan::{Action, Plan, Step};
use super::reach::Reach;
use crate::error::Result;
use crate::evidence::Evidence;
use crate::format::receipt::Statement;
use crate::format::record::Envelope;
use crate::format::seal::Extent;
use crate::format::segment::SegmentName;
use crate::index::file::IndexFile;
use crate::time::{self, Time};
use crate::verify::log::Line;
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::Store;

pub const COMPRESS_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(Clone, Copy)]
pub struct Policy {
    /// Close today's segment too.
    pub close: bool,
    pub compress_after: Duration,
    pub content_for: Option<Duration>,
    pub keep_for: Option<Duration>,
}

#[derive(Default)]
pub struct Rotation {
    pub closes: Option<SegmentName>,
    pub plan: Plan,
    /// Segments that are past their time, but that a later decision's window reaches into.
    pub still_needed: Vec<SegmentName>,
}

/// What a segment's age calls for.
#[derive(Clone, Copy, Default)]
pub(super) struct Due {
    compress: bool,
    pub drop_content: bool,
    pub drop_segment: bool,
}

impl Policy {
    fn closes(&self, head: &Extent, now: Time) -> bool {
        head.records() > 0
            && (self.close || head.open.is_none() || head.name.day < now.date_naive())
    }

    fn due(&self, newest: Time, now: Time) -> Due {
        let age = (now - newest).to_std().ok();
        let passed = |limit: Option<Duration>| limit.is_some() && age >= limit;
        Due {
            compress: passed(Some(self.compress_after)),
            drop_content: passed(self.content_for),
            drop_segment: passed(self.keep_for),
        }
    }
}

impl Upkeep {
    /// Closes the open segment if it is finished, and otherwise brings its index up to date.
    pub fn close_finished(&mut self, policy: &Policy) -> Result<Option<SegmentName>> {
        let mut store = self.writer.lock()?;
        let head = store.head.extent.clone();
        let closes = policy.closes(&head, store.writer.now());
        if closes {
            store.close()?
        } else {
            store.index_now()?
        }
        Ok((closes && head.open.is_some()).then_some(head.name))
    }

    /// Writes nothing. With `closing`, it plans as if [`close_finished`](Self::close_finished) had run.
    pub fn plan_rotation(&self, policy: &Policy, closing: bool) -> Result<Rotation> {
        let (store, now, mut rotation) = (self.read()?, self.writer.now(), Rotation::default());
        let open = store.head.as_ref().map(|head| &head.extent).filter(|head| head.open.is_some());
        rotation.closes =
            open.filter(|head| closing && policy.closes(head, now)).map(|head| head.name);
        let is_closed = |name: &&SegmentName| {
            open.is_none_or(|open| open.name != **name) || rotation.closes.is_some()
        };
        let closed: Vec<_> = store.names.iter().filter(is_closed).copied().collect();
        let due_in = |name: &SegmentName| {
            // A moved segment is fetched only if it may be old enough to go.
            let may_go = policy.due(start_of(*name), now).drop_segment;
            let segment = if may_go { store.segment(*name)? } else { store.segment_here(*name)? };
            due(&segment, policy, now)
        };
        let due = closed.iter().map(due_in).collect::<Result<Vec<_>>>()?;

        let due_for = |wanted: fn(&Due) -> bool| {
            BTreeSet::from_iter(
                closed.iter().zip(&due).filter(|(_, due)| wanted(due)).map(|(name, _)| *name),
            )
        };
        let (dropped, emptied) =
            (due_for(|due| due.drop_segment), due_for(|due| due.drop_segment || due.drop_content));
        let mut at_stake = BTreeSet::new();
        for name in &emptied {
            let gone = &store.outline(*name)?.accounted;
            let is_done =
                if dropped.contains(name) { gone.records_expired } else { gone.content_expired }
                    .is_some();
            at_stake.extend((!is_done).then_some(*name));
        }
        let reach = Reach::into_segments(&at_stake, &Evidence::new(vec![self.read()?])?)?;

        for (name, mut due) in closed.into_iter().zip(due) {
            let wanted = (due.drop_segment, due.drop_content);
            due.drop_content = emptied.contains(&name) && !reach.is_reached(name, &emptied);
            due.drop_segment &= !reach.is_reached(name, &dropped);
            due.drop_content &= wanted.1;
            rotation
                .still_needed
                .extend((wanted != (due.drop_segment, due.drop_content)).then_some(name));
            let segment = store.segment_here(name)?;
            let steps = steps(&store, &segment, due, rotation.closes == Some(name))?;
            // What is on the record as gone has nothing left to verify.
            match steps
                .iter()
                .all(|step| step.action == Action::DropSegment && step.statement.is_none())
            {
                true => rotation.plan.steps.extend(steps),
                false => rotation.plan.add_verified(&store, steps)?,
            }
        }
        Ok(rotation)
    }
}

/// Goes by the newest signed `at`. The name's day, which is never later by much, saves reading
/// segments for which nothing can be due.
pub(super) fn due(segment: &Segment, policy: &Policy, now: Time) -> Result<Due> {
    let (at_most, gone) = (policy.due(start_of(segment.name), now), &segment.accounted);
    let is_plain = segment.log.as_ref().is_some_and(|log| !log.compressed);
    let has_work = at_most.drop_segment
        || (at_most.drop_content && gone.content_expired.is_none())
        || (at_most.compress && is_plain);
    let Some(extent) = segment.extent().filter(|_| has_work && !segment.is_expired()) else {
        return Ok(at_most);
    };
    let visit = |_: &Line, envelope: &Envelope, newest: &mut Vec<u8>| {
        if let Some(at) = envelope.at().filter(|at| **at > newest[..]) {
            *newest = at.into();
        }
    };
    let mut newest = Vec::new();
    let survey =
        segment.survey(None, visit, |block| newest = block.max(std::mem::take(&mut newest)))?;
    let newest =
        str::from_utf8(&newest).ok().and_then(time::parse).filter(|_| survey.findings.is_empty());
    Ok(policy.due(newest.unwrap_or(extent.signed_at), now))
}

fn start_of(name: SegmentName) -> Time {
    name.day.and_time(NaiveTime::MIN).and_utc()
}

fn steps(store: &Store, segment: &Segment, due: Due, is_closing: bool) -> Result<Vec<Step>> {
    let (name, gone, source) = (segment.name, &segment.accounted, &*store.source);
    let step = |action, statement| Step { segment: name, action, statement };
    let retention = |records_too| {
        segment.extent().map(|extent| Statement::Retention { end: extent.end.chain, records_too })
    };
    if segment.is_expired() {
        let is_due = segment.trusted && segment.findings.is_empty() && has_files(source, segment)?;
        return Ok(Vec::from_iter(is_due.then(|| step(Action::DropSegment, None))));
    }
    if due.drop_segment && segment.seal.is_some() {
        return Ok(vec![step(Action::DropSegment, retention(true))]);
    }
    let mut steps = Vec::new();
    if segment.pack.is_some() && (due.drop_content || gone.content_expired.is_some()) {
        steps.push(step(
            Action::DropContent,
            retention(false).filter(|_| gone.content_expired.is_none()),
        ));
    }
    if due.compress && segment.log.as_ref().is_some_and(|log| !log.compressed) {
        steps.push(step(Action::Compress, None));
    } else if !is_closing && !is_indexed(source, store, segment) {
        steps.push(step(Action::Repair, None));
    }
    Ok(steps)
}

pub(super) fn has_files(source: &dyn Source, segment: &Segment) -> Result<bool> {
    let index = source.open(&segment.name.index(0))?;
    Ok(segment.log.is_some() || segment.pack.is_some() || index.is_some())
}

fn is_indexed(source: &dyn Source, store: &Store, segment: &Segment) -> bool {
    segment.extent().is_some_and(|extent| {
        match &IndexFile::open_chain(source, extent, &store.trust)[..] {
            [whole] => {
                whole.end == extent.end
                    && whole.closing.is_some()
                    && !whole.is_outdated(segment)
                    && whole.is_undamaged()
            }
            _ => extent.records() == 0,
        }
    })
}
