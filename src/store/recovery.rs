//! Squares the open segment's files with `head`, without adopting or hiding anything.

use super::draft::{Contents, Draft};
use super::files::Files;
use super::value::Value;
use super::writer::Locked;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::note::Signed;
use crate::format::pack::Address;
use crate::format::record::{Kind, MAX_STORED_BYTES};
use crate::format::seal::{Extent, Lengths, Seal};
use crate::format::segment::SegmentName;
use crate::json::Json;
use crate::object;
use crate::verify::log::Log;
use crate::verify::pack::Pack;
use crate::verify::source::Source;
use crate::verify::store::list_segments;

/// Bounds the work that frames planted in a pack can cause.
const MAX_SALVAGED_BYTES: u64 = 4 << 30;

/// The files of a segment whose seal is open. They hold what it signed, and perhaps more.
struct OpenFiles {
    name: SegmentName,
    log: Option<Log>,
    pack: Option<Pack>,
    signed: Lengths,
    found: Lengths,
}

impl OpenFiles {
    /// `None` if they are damaged.
    fn of(files: &Files, extent: &Extent, signed: Lengths) -> Result<Option<Self>> {
        let name = extent.name;
        let log = Log::open_file(&files.source, &name.log(), false)?;
        let pack = Pack::open(&files.source, &name.pack())?;
        let found = Lengths {
            log: log.as_ref().map_or(0, Log::size),
            pack: pack.as_ref().map_or(0, Pack::size),
        };
        let log_holds = match &log {
            Some(log) if signed.log > 0 => log.has_record_ending(signed.log, extent.end.chain)?,
            _ => signed.log == 0,
        };
        let is_obstructed = files.is_obstructed(&name.log()) || files.is_obstructed(&name.pack());
        let is_sound = log_holds && found.pack >= signed.pack && !is_obstructed;
        Ok(is_sound.then_some(Self { name, log, pack, signed, found }))
    }

    fn have_surplus(&self) -> bool {
        self.found != self.signed
    }

    /// The `recovery` record of the surplus, and where the pack's whole frames end. Their values
    /// are cited where they lie if the record goes `in_place`, and otherwise copied.
    fn recovery(&self, in_place: bool) -> Result<(Draft, u64)> {
        let (Self { signed, found, .. }, mut contents) = (self, Contents::default());
        let tail = self.log.as_ref().map(|log| log.read(signed.log..found.log));
        let tail = tail.transpose()?.unwrap_or_default();
        let mut pieces = tail.chunks(MAX_STORED_BYTES as usize);
        let mut fields = object! { "bytes": tail.len() as u64 + found.pack - signed.pack };
        for (key, piece) in ["content", "content_continued"].into_iter().zip(&mut pieces) {
            contents.store(&format!("/{key}"), Value::new(piece.into()), false);
            fields.set(key, Json::Null);
        }
        let (pack_end, salvaged) = match &self.pack {
            Some(pack) => salvage(pack, signed.pack)?,
            None => (0, Vec::new()),
        };
        for (position, &(hash, root, length)) in salvaged.iter().enumerate() {
            let (path, mut bytes) = (format!("/salvaged/{position}"), Vec::new());
            match self.pack.as_ref().filter(|_| !in_place) {
                Some(pack) => {
                    pack.read(root, hash, length, |leaf| bytes.extend_from_slice(leaf))?;
                    contents.store(&path, Value::new(bytes), false);
                }
                None => contents.cite(&path, hash, length, false),
            }
        }
        fields.set("salvaged", Json::Array(vec![Json::Null; salvaged.len()]));
        fields.set("discarded_pack_bytes", found.pack - pack_end);
        Ok((Draft::about_the_store(Kind::Recovery, contents, fields), pack_end))
    }

    /// Whether the signed length still divides the pack's frames, as it does until a rewrite.
    fn pack_ends_where_signed(&self) -> Result<bool> {
        let Some(pack) = self.pack.as_ref().filter(|pack| pack.size() > self.signed.pack) else {
            return Ok(true);
        };
        let catalogue = pack.catalogue(0..pack.size())?;
        let torn = catalogue.damaged.iter().map(|bytes| &bytes.start);
        Ok(catalogue.frames.iter().chain(torn).any(|start| *start == self.signed.pack))
    }
}

impl Locked<'_> {
    pub(super) fn settle(&mut self, mut notes: Vec<Draft>) -> Result<()> {
        if let Some(signed) = self.head.extent.open {
            let (files, name) = (&self.writer.files, self.head.extent.name);
            for (file, length) in [(name.log(), signed.log), (name.pack(), signed.pack)] {
                if length == 0 {
                    files.make_way(&file)?;
                }
            }
            match OpenFiles::of(files, &self.head.extent, signed)? {
                Some(own) => self.recover(own)?,
                None => {
                    notes.push(self.abandon("no longer holds what head signed"));
                    self.close()?;
                }
            }
        }
        self.append(&mut notes).map(drop)
    }

    /// The record that says why the open segment, which is damaged, is left as it is.
    pub(super) fn abandon(&mut self, what_is_wrong: &str) -> Draft {
        let reason = format!("{} {what_is_wrong}", self.head.extent.name);
        self.writer.warn(true, format!("{reason}; recording goes on in a new segment, and `agentaudit verify` shows the damage"));
        Draft::about_the_store(Kind::Gap, Contents::default(), object! { "reason": reason })
    }

    /// Before a tree's first record: the segments in which the key before this one crashed.
    fn left_by_earlier_keys(&self) -> Result<Vec<OpenFiles>> {
        let (files, mut left) = (&self.writer.files, Vec::new());
        if self.head.checkpoint.size > 0 {
            return Ok(left);
        }
        let own = std::slice::from_ref(self.writer.signer.verifier());
        for name in list_segments(&files.source)?.0.range(..self.head.extent.name).rev() {
            let seal = files.source.read(&name.seal())?.and_then(|bytes| Seal::parse(&bytes));
            let seal =
                seal.filter(|seal| seal.extent.name == *name && seal.check(own) != Signed::Forged);
            let Some(Seal { extent: extent @ Extent { open: Some(signed), .. }, .. }) = seal else {
                break;
            };
            if let Some(open) = OpenFiles::of(files, &extent, signed)? {
                // An earlier recovery may have died between cutting them and making that durable.
                open.log.iter().try_for_each(|_| files.sync(&name.log()))?;
                open.pack.iter().try_for_each(|_| files.sync(&name.pack()))?;
                if open.have_surplus() && open.pack_ends_where_signed()? {
                    left.insert(0, open);
                }
            }
            if extent.records() > 0 {
                break;
            }
        }
        Ok(left)
    }

    /// Moves the bytes beyond `head` into the content of a `recovery` record.
    ///
    /// Files are cut only once their tails are safe in the pack, and whole frames are never cut from
    /// that pack, so a crash in here loses nothing: the next recovery salvages this one's content.
    fn recover(&mut self, own: OpenFiles) -> Result<()> {
        let (files, name, mut lengths) = (&self.writer.files, own.name, own.signed);
        let (mut drafts, mut cuts, mut crashed) =
            (Vec::new(), Vec::new(), self.left_by_earlier_keys()?);
        crashed.extend(Some(own).filter(OpenFiles::have_surplus));
        if crashed.is_empty() {
            return Ok(());
        }
        for open @ OpenFiles { signed, found, .. } in &crashed {
            let (draft, pack_end) = open.recovery(open.name == name)?;
            drafts.push(draft);
            cuts.extend((found.log > signed.log).then(|| (open.name.log(), signed.log)));
            if found.pack > signed.pack && open.name != name {
                cuts.push((open.name.pack(), signed.pack));
            } else if found.pack > signed.pack {
                files.create_folders(&name.pack())?;
                files.truncate(&name.pack(), pack_end)?;
                files.sync(&name.pack())?;
                files.sync(&name.snapshots())?;
                lengths.pack = pack_end;
            }
        }
        self.writer.packer = None;
        let committed = self.commit(&mut drafts, self.writer.now(), lengths, &cuts)?;
        for (OpenFiles { name, .. }, record) in crashed.iter().zip(committed) {
            let message = format!(
                "{name} had bytes beyond head, as after a crash; they are now the content of record {}",
                record.seq
            );
            self.writer.warn(false, message);
        }
        Ok(())
    }
}

/// A value's hash, root and length.
type Salvaged = (Hash, Address, u64);

/// Where the whole frames after `from` end, and the values in them.
fn salvage(pack: &Pack, from: u64) -> Result<(u64, Vec<Salvaged>)> {
    let tail = pack.catalogue(from..pack.size())?;
    let end = tail.damaged.first().map_or(pack.size(), |torn| torn.start);
    let whole = tail.listed_in.iter().filter(|(_, frame)| *frame < end).count();
    // Frames after the torn one may list the same values with other roots.
    let tail = if whole < tail.listed_in.len() { pack.catalogue(from..end)? } else { tail };
    let mut values = Vec::from_iter(tail.values);
    values.sort_by_key(|(_, root)| *root);
    let (mut salvaged, mut budget) = (Vec::new(), MAX_SALVAGED_BYTES);
    for (hash, root) in values {
        let mut length = 0;
        if !pack.read(root, hash, budget, |leaf| length += leaf.len() as u64)? {
            // No crash leaves a whole frame with a wrong value. Someone put these here.
            return Ok((from, Vec::new()));
        }
        budget -= length;
        salvaged.push((hash, root, length));
    }
    Ok((end, salvaged))
}
