//! Squares the open segment's files with `head`, without adopting or hiding anything.

use super::draft::{Contents, Draft};
use super::value::Value;
use super::writer::Locked;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Kind, MAX_STORED_BYTES};
use crate::format::seal::Lengths;
use crate::json::Json;
use crate::object;
use crate::verify::log::Log;
use crate::verify::pack::Pack;

/// Bounds the work that frames planted in a pack can cause.
const MAX_SALVAGED_BYTES: u64 = 4 << 30;

impl Locked<'_> {
    pub(super) fn settle(&mut self, mut notes: Vec<Draft>) -> Result<()> {
        if let Some(lengths) = self.head.extent.open {
            let (source, extent) = (&self.writer.files.source, &self.head.extent);
            let mut is_writable = true;
            for (file, signed) in
                [(extent.name.log(), lengths.log), (extent.name.pack(), lengths.pack)]
            {
                if signed == 0 {
                    self.writer.files.make_way(&file)?;
                }
                is_writable &= !self.writer.files.is_obstructed(&file);
            }
            let log = Log::open_file(source, &extent.name.log(), false)?;
            let pack = Pack::open(source, &extent.name.pack())?;
            let found = Lengths {
                log: log.as_ref().map_or(0, Log::size),
                pack: pack.as_ref().map_or(0, Pack::size),
            };
            let log_holds = match &log {
                Some(log) if lengths.log > 0 => {
                    log.has_record_ending(lengths.log, extent.end.chain)?
                }
                _ => lengths.log == 0,
            };
            if !is_writable || !log_holds || found.pack < lengths.pack {
                notes.push(self.abandon("no longer holds what head signed"));
                self.close()?;
            } else if found != lengths {
                self.recover(log, pack, lengths, found)?;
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

    /// Moves the bytes beyond `head` into the content of a `recovery` record.
    ///
    /// The log is cut only once its tail is safe in the pack, and whole frames are never cut from
    /// the pack, so a crash in here loses nothing: the next recovery salvages this one's content.
    fn recover(
        &mut self,
        log: Option<Log>,
        pack: Option<Pack>,
        signed: Lengths,
        found: Lengths,
    ) -> Result<()> {
        let (name, mut contents) = (self.head.extent.name, Contents::default());
        let tail = log.map(|log| log.read(signed.log..found.log)).transpose()?.unwrap_or_default();
        let mut pieces = tail.chunks(MAX_STORED_BYTES as usize);
        let mut fields = object! { "bytes": tail.len() as u64 + found.pack - signed.pack };
        for (key, piece) in ["content", "content_continued"].into_iter().zip(&mut pieces) {
            contents.store(&format!("/{key}"), Value::new(piece.into()), false);
            fields.set(key, Json::Null);
        }
        let (pack_end, salvaged) = match pack {
            Some(pack) => salvage(&pack, signed.pack)?,
            None => (0, Vec::new()),
        };
        for (position, (hash, length)) in salvaged.iter().enumerate() {
            contents.cite(&format!("/salvaged/{position}"), *hash, *length, false);
        }
        fields.set("salvaged", Json::Array(vec![Json::Null; salvaged.len()]));
        fields.set("discarded_pack_bytes", found.pack - pack_end);

        let files = &self.writer.files;
        if found.pack > signed.pack {
            files.create_folders(&name.pack())?;
            files.truncate(&name.pack(), pack_end)?;
            files.sync(&name.pack())?;
            files.sync(&name.snapshots())?;
        }
        self.writer.packer = None;
        let draft = Draft::about_the_store(Kind::Recovery, contents, fields);
        let committed = self.commit(
            &mut [draft],
            self.writer.now(),
            Lengths { pack: pack_end, ..signed },
            !tail.is_empty(),
        )?;
        let message = format!(
            "{name} had bytes beyond head, as after a crash; they are now the content of record {}",
            committed[0].seq
        );
        self.writer.warn(false, message);
        Ok(())
    }
}

/// Where the whole frames after `from` end, and the hash and length of each value in them.
fn salvage(pack: &Pack, from: u64) -> Result<(u64, Vec<(Hash, u64)>)> {
    let end =
        pack.catalogue(from..pack.size())?.damaged.first().map_or(pack.size(), |torn| torn.start);
    let mut values = Vec::from_iter(pack.catalogue(from..end)?.values);
    values.sort_by_key(|(_, root)| *root);
    let (mut salvaged, mut budget) = (Vec::new(), MAX_SALVAGED_BYTES);
    for (hash, root) in values {
        let mut length = 0;
        if !pack.read(root, hash, budget, |leaf| length += leaf.len() as u64)? {
            // No crash leaves a whole frame with a wrong value. Someone put these here.
            return Ok((from, Vec::new()));
        }
        budget -= length;
        salvaged.push((hash, length));
    }
    Ok((end, salvaged))
}
