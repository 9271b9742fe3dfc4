//! The tar file of a bundle. Its members are read where they lie, and their names are never paths.
//!
//! The archive itself is not compressed, so no member is larger than the file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tar::{Builder, Header};

use super::{FORMAT, Member, Part};
use crate::error::{Error, Result};
use crate::format::segment::SegmentName;
use crate::time::Time;
use crate::verify::excerpt::MAX_FINDINGS;
use crate::verify::finding::{Fault, Finding};
use crate::verify::source::{Blob, Source, open_file};

const BLOCK: u64 = 512;
/// `tar` ends an archive with two empty blocks, and pads it to a multiple of twenty or so.
const ENDING: Range<u64> = 2 * BLOCK..1 << 20;

pub fn append(
    archive: &mut Builder<impl Write>,
    member: Member,
    (size, bytes): (u64, impl Read),
    made_at: Time,
) -> io::Result<()> {
    let mut header = Header::new_ustar();
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(made_at.timestamp().try_into().unwrap_or(0));
    archive.append_data(&mut header, member.to_string(), bytes)
}

pub struct Archive {
    pub path: PathBuf,
    pub members: BTreeMap<Member, Range<u64>>,
    file: Arc<dyn Blob>,
}

impl Archive {
    /// Lists the members. Anything else is a finding, since `tar` might unpack it over one of them:
    /// a second of the same name, a link, an extended header, or an archive after the end.
    pub fn open(path: &Path, findings: &mut Vec<Finding>) -> Result<Self> {
        let not_one = || {
            Error::new(format!("{} is not a store, a segment or a bundle", path.display())).hint(
                "a bundle is the tar file that `export` wrote, not compressed; \
                 for another tool's chained file, use `verify --chain-only`",
            )
        };
        let file = open_file(path.into())?.ok_or_else(not_one)?;
        let mut archive = Self { path: path.into(), members: BTreeMap::new(), file: file.into() };
        let (file, mut offset) = (&archive.file, 0);
        while findings.len() < MAX_FINDINGS {
            let block = file.read(offset..offset + BLOCK)?;
            let Some((header, size)) = parse_header(&block) else { break };
            let data = offset + BLOCK..(offset + BLOCK).saturating_add(size);
            let next = data.end.checked_next_multiple_of(BLOCK).filter(|end| *end <= file.size());
            let Some(next) = next else { break };
            let is_padded = is_zeros(&file.read(data.end..next)?);
            offset = next;
            let name = String::from_utf8_lossy(&header.path_bytes()).into_owned();
            let problem = match Member::parse(name.strip_prefix("./").unwrap_or(&name)) {
                _ if header.entry_type().is_dir() && size == 0 => continue,
                Some(member)
                    if header.entry_type().is_file() && header.link_name_bytes().is_none() =>
                {
                    match archive.members.insert(member, data) {
                        Some(_) => "stands twice in the archive",
                        None if is_padded => continue,
                        None => "is followed by stray bytes",
                    }
                }
                _ => "is no part of a bundle",
            };
            findings.push(Finding::new(Fault::Inserted, path.into(), format!("{name} {problem}")));
        }
        let opening = file.read(0..2 * BLOCK)?;
        let is_damaged_one = opening.starts_with(Member::Manifest.to_string().as_bytes())
            || memchr::memmem::find(&opening, format!(r#""format": "{FORMAT}""#).as_bytes())
                .is_some();
        if archive.members.is_empty() && !is_damaged_one {
            return Err(not_one());
        }
        if !ENDING.contains(&(file.size() - offset)) || !is_zeros(&file.read(offset..file.size())?)
        {
            let message = format!("the archive is damaged or cut short, from byte {offset} on");
            findings.push(Finding::new(Fault::DamagedFile, path.into(), message));
        }
        Ok(archive)
    }

    pub fn size(&self) -> u64 {
        self.file.size()
    }

    pub fn member(&self, member: Member) -> Option<Box<dyn Blob>> {
        let range = self.members.get(&member)?.clone();
        Some(Box::new(Slice { file: self.file.clone(), range }))
    }

    /// A member that is absent reads as no bytes.
    pub fn read(&self, member: Member) -> Result<Vec<u8>> {
        self.member(member).map_or(Ok(Vec::new()), |file| file.read_all())
    }

    pub fn path_of(&self, member: Member) -> PathBuf {
        self.path.join(member.to_string())
    }

    pub fn finding(&self, fault: Fault, member: Member, message: &str) -> Finding {
        Finding::new(fault, self.path_of(member), message)
    }
}

/// A header whose checksum holds, and the size of what follows it.
fn parse_header(block: &[u8]) -> Option<(&Header, u64)> {
    let header = (block.len() as u64 == BLOCK).then(|| Header::from_byte_slice(block))?;
    let mut summed = header.clone();
    summed.set_cksum();
    (header.cksum().ok()? == summed.cksum().ok()?).then_some((header, header.entry_size().ok()?))
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

struct Slice {
    file: Arc<dyn Blob>,
    range: Range<u64>,
}

impl Blob for Slice {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let at = |offset: u64| self.range.start + offset.min(self.size());
        self.file.read(at(range.start)..at(range.end))
    }
}

/// The members that came from one store, under the names that they had there.
pub struct AsStore {
    archive: Arc<Archive>,
    files: BTreeMap<String, Member>,
}

impl AsStore {
    pub fn new(archive: Arc<Archive>, segments: &[(u32, SegmentName)]) -> Self {
        let files = segments.iter().flat_map(|&(store, name)| {
            let file =
                move |part: Part| Some((part.in_store(name)?, Member::Of(store, name, part)));
            Part::ALL.into_iter().filter_map(file)
        });
        Self { archive, files: files.collect() }
    }
}

impl Source for AsStore {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        Ok(self.files.get(name).and_then(|member| self.archive.member(*member)))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let present = self.files.iter().filter(|(_, it)| self.archive.members.contains_key(it));
        let names = present.filter_map(|(name, _)| name.strip_prefix(folder)?.strip_prefix('/'));
        Ok(names.map(String::from).collect())
    }

    fn path(&self, name: &str) -> PathBuf {
        let member = self.files.get(name);
        member.map_or_else(|| self.archive.path.clone(), |member| self.archive.path_of(*member))
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        Ok(None)
    }
}
