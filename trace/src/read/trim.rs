//! Copies a tape with other device code.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use super::rewrite::{Copy, data_payloads, images};
use super::{Cause, Error, Tape};
use crate::wire::frame::{Frame, Kind};
use crate::wire::values::put_hashed_payload;
use crate::wire::{self, PIECE};
use crate::{LeftOut, Payload};

/// What takes the place of an image.
#[derive(Debug)]
#[non_exhaustive]
pub enum Replacement {
    /// Nothing, since no call needs it.
    LeftOut(LeftOut),
    /// These bytes.
    Bytes(Vec<u8>),
}

impl Tape {
    /// Writes a tape with the same calls, and with what `replace` gives for each stored image. An
    /// image that some call failed to load stays as it is.
    ///
    /// It replaces any file at `path`, and only once it is complete. A damaged tape is refused.
    pub fn write_with_images(
        &self,
        path: impl AsRef<Path>,
        mut replace: impl FnMut(&Payload) -> Result<Option<Replacement>, Error>,
    ) -> Result<(), Error> {
        let (mut found, mut blobs) = (BTreeMap::new(), HashSet::new());
        let mut scan = self.scan();
        while let Some(call) = scan.next_call() {
            let Some(call) = call.decode() else { continue };
            data_payloads(call).try_for_each(|payload| self.collect_blobs(payload, &mut blobs))?;
            for image in images(call).filter(|it| it.is_stored() && it.inline().is_none()) {
                found.entry(image.hash).or_insert((image.clone(), true)).1 &= call.succeeded();
            }
        }
        self.check_damage()?;

        let at_target = |cause: Cause| Error::new(path.as_ref(), cause);
        let mut copy = Copy::start(self, path.as_ref()).map_err(|it| at_target(it.into()))?;
        // The header must stay the first frame.
        copy.frames(|frame| frame.header.kind == Kind::HEADER).map_err(at_target)?;
        let (mut replaced, mut written) = (BTreeMap::new(), HashSet::new());
        for (number, (image, was_loaded)) in (0..).zip(found.into_values()) {
            let mut body = Vec::new();
            match was_loaded.then(|| replace(&image)).transpose()?.flatten() {
                None => self.collect_blobs(&image, &mut blobs)?,
                Some(Replacement::LeftOut(left_out)) => {
                    put_hashed_payload(&mut body, image.size, left_out.key(number), false);
                }
                Some(Replacement::Bytes(bytes)) => {
                    let hash = store(&mut copy, &bytes, &mut written);
                    let hash = hash.map_err(|error| at_target(error.into()))?;
                    put_hashed_payload(&mut body, bytes.len() as u64, hash, true);
                }
            }
            replaced.extend((!body.is_empty()).then_some((image.hash, body)));
        }
        // The events still name each image as they did, and a name may have been given one already.
        let renamed: Vec<_> = (self.index().images.iter())
            .filter_map(|(name, image)| Some((*name, replaced.get(&image.hash)?.clone())))
            .collect();
        replaced.extend(renamed);

        let write = || -> Result<(), Cause> {
            copy.frames(|frame| match (frame.header.kind, &frame.header.key) {
                (Kind::BLOB, key) => blobs.contains(key) && !written.contains(key),
                (Kind::IMAGE, key) => !replaced.contains_key(key),
                (kind, _) => !matches!(kind, Kind::HEADER | Kind::WINDOW),
            })?;
            for (name, body) in &replaced {
                copy.frame(&Frame::plain(Kind::IMAGE, *name, body))?;
            }
            copy.windows()?;
            Ok(copy.complete(&[], self.file().preamble.failure.unwrap_or(0))?)
        };
        write().map_err(at_target)
    }
}

/// Writes the blobs of a payload that are not `written` yet, and returns its hash.
fn store(copy: &mut Copy, bytes: &[u8], written: &mut HashSet<[u8; 16]>) -> io::Result<[u8; 16]> {
    let mut blob = |bytes: &[u8]| {
        let hash = wire::hash(bytes);
        if written.insert(hash) {
            copy.frame(&Frame::packed(Kind::BLOB, hash, bytes))?;
        }
        Ok(hash)
    };
    let hashes = bytes.chunks(PIECE).map(&mut blob).collect::<io::Result<Vec<_>>>()?;
    if let [only] = hashes[..] { Ok(only) } else { blob(hashes.as_flattened()) }
}
