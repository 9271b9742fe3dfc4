//! Going through all of a store's content.

use std::ops::ControlFlow;
use std::sync::Mutex;

use agentaudit::evidence::{Citing, Integrity};
use agentaudit::format::hash::Hash;
use agentaudit::format::pack::Node;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::filter::Filter;
use agentaudit::pattern::Pattern;
use agentaudit::upkeep::target::Target;

use crate::rig::{COMPRESS, Event, Rig, frame, segment};

fn holding(id: &str, content: &str) -> Event {
    Event { content: Some(content.into()), ..Event::new("a", id) }
}

/// The ids of the records whose content has `needle`, all that was examined, and the verdict.
fn sweep(rig: &Rig) -> (Vec<String>, Vec<String>, Integrity) {
    let (mut ids, examined) = (Vec::new(), Mutex::new(Vec::new()));
    let examine = |bytes: &[u8], _| {
        let text = String::from_utf8_lossy(bytes).into_owned();
        examined.lock().unwrap().push(text.clone());
        text.find("needle")
    };
    let sink = |Citing { record, found }: Citing<usize>| {
        ids.push(format!("{}@{}", record.id(), found[0].1));
        Ok(ControlFlow::Continue(()))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let coverage = pool.install(|| rig.evidence().scan_content(|_, _| true, examine, sink));
    let mut examined = examined.into_inner().unwrap();
    examined.sort();
    (ids, examined, coverage.unwrap().integrity)
}

#[test]
fn content_is_examined_once_and_leads_to_each_record_that_cites_it() {
    let rig = Rig::new();
    rig.record(&[holding("1", "a needle"), holding("2", "hay"), holding("3", "a needle")]);
    rig.set_day(1);
    rig.record(&[holding("4", "needles"), holding("5", "needle, erased")]);
    rig.erase(&Target::Content(Hash::of("needle, erased"))).unwrap();
    rig.rotate(COMPRESS).unwrap();
    let (ids, examined, integrity) = sweep(&rig);
    assert_eq!(ids, ["1@2", "3@2", "4@0"]);
    assert_eq!(examined, ["a needle", "hay", "needles"]);
    assert_eq!(integrity, Integrity::Sealed);
}

#[test]
fn content_that_was_swapped_is_a_finding_and_is_never_examined() {
    let rig = Rig::new();
    rig.record(&[holding("1", "a needle")]);
    rig.write(&segment(0).pack(), frame(0, Hash::of("a needle"), &[Node::Leaf(b"only hay")]));
    assert_eq!(sweep(&rig), (vec![], vec![], Integrity::Altered));

    let (inquiry, needle) = (Inquiry::new(rig.evidence()), Pattern::text("needle").unwrap());
    inquiry.search(Some(&needle), None, &Filter::default(), |_| panic!("a hit")).unwrap();
    assert_eq!(inquiry.integrity(), Integrity::Altered);
}
