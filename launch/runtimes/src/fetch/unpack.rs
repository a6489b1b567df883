//! Unpacks a tarball or a wheel, and writes nothing outside its folder.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use indicatif::HumanBytes;
use tar::EntryType;

use crate::host::folder_of;

/// The most that is written for one archive.
const MAX_BYTES: u64 = 16 << 30;

/// Unpacks the members of `archive` that `wanted` accepts into `folder`, which is empty.
pub(super) fn archive(archive: &Path, folder: &Path, wanted: fn(&Path) -> bool) -> io::Result<()> {
    let mut tree =
        Tree { root: fs::canonicalize(folder)?, wanted, room: MAX_BYTES, links: Vec::new() };
    let mut file = BufReader::with_capacity(1 << 18, File::open(archive)?);
    match file.fill_buf()? {
        [b'P', b'K', ..] => tree.zip(file)?,
        [0x1f, 0x8b, ..] => tree.tar(MultiGzDecoder::new(file))?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => tree.tar(zstd::Decoder::with_buffer(file)?)?,
        start if start.get(257..262) == Some(b"ustar") => tree.tar(file)?,
        _ => {
            return Err(io::Error::other(
                "it is not a .whl, .zip, .tar, .tar.gz or .tar.zst file; unpack any other kind \
                 yourself, and add its folder",
            ));
        }
    }
    tree.make_links()
}

struct Tree {
    root: PathBuf,
    wanted: fn(&Path) -> bool,
    room: u64,
    /// Symbolic links and their targets. They are made last, so nothing is written through one.
    links: Vec<(PathBuf, PathBuf)>,
}

impl Tree {
    fn tar(&mut self, bytes: impl Read) -> io::Result<()> {
        let mut archive = tar::Archive::new(bytes);
        for member in archive.entries()? {
            let mut member = member?;
            let Some(path) = self.place(&member.path()?)? else { continue };
            match (member.header().entry_type(), member.link_name()?) {
                (EntryType::Symlink, Some(target)) => self.links.push((path, target.into_owned())),
                (EntryType::Link, Some(target)) => {
                    if let Some(original) = self.place(&target)? {
                        fs::hard_link(original, path)?;
                    }
                }
                (EntryType::Regular | EntryType::GNUSparse, _) => {
                    let size = member.size();
                    self.write(&path, size, &mut member)?;
                }
                _ => {}
            }
        }
        // A compressed stream has its checksum at the very end.
        io::copy(&mut archive.into_inner().take(1 << 20), &mut io::sink()).map(drop)
    }

    fn zip(&mut self, file: BufReader<File>) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(file)?;
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let name = PathBuf::from(&*String::from_utf8_lossy(member.name_raw()));
            let Some(path) = self.place(&name)? else { continue };
            if member.is_symlink() {
                let target = io::read_to_string(member.take(libc::PATH_MAX as u64))?;
                self.links.push((path, target.into()));
            } else if member.is_file() {
                let size = member.size();
                self.write(&path, size, &mut member)?;
            }
        }
        Ok(())
    }

    /// Where a member goes, if it is wanted. Its folder is made.
    fn place(&self, name: &Path) -> io::Result<Option<PathBuf>> {
        if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("its member {name:?} lies outside its folder")));
        }
        if !(self.wanted)(name) {
            return Ok(None);
        }
        let path = self.root.join(name);
        fs::create_dir_all(folder_of(&path))?;
        Ok(Some(path))
    }

    fn write(&mut self, path: &Path, size: u64, bytes: impl Read) -> io::Result<()> {
        self.room = self.room.checked_sub(size).ok_or_else(|| {
            io::Error::other(format!("it unpacks to more than {}", HumanBytes(MAX_BYTES)))
        })?;
        let file =
            File::options().write(true).create(true).truncate(true).mode(0o755).open(path)?;
        let mut file = io::BufWriter::with_capacity(1 << 18, file);
        if io::copy(&mut bytes.take(size + 1), &mut file)? != size {
            return Err(io::Error::other("it is cut short or damaged"));
        }
        io::Write::flush(&mut file)
    }

    /// Makes the links that lead to something inside the folder.
    fn make_links(self) -> io::Result<()> {
        // Every link's folder is a real one already, so a link cannot take its place.
        let made: Vec<_> =
            self.links.iter().filter(|(link, target)| symlink(target, link).is_ok()).collect();
        let leads_inside = |link| fs::canonicalize(link).is_ok_and(|it| it.starts_with(&self.root));
        let strays: Vec<_> = made.iter().filter(|(link, _)| !leads_inside(link)).collect();
        strays.into_iter().try_for_each(|(link, _)| fs::remove_file(link))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::manifest::files_below;

    /// Unpacks a tarball of files and, where a target is given, links. Returns all that is on disk.
    fn unpacked(members: &[(&str, Option<&str>)]) -> (io::Result<()>, Vec<String>) {
        let mut tarball = tar::Builder::new(Vec::new());
        for &(name, target) in members {
            let mut header = tar::Header::new_ustar();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(target.map_or(EntryType::Regular, |_| EntryType::Symlink));
            header.set_link_name_literal(target.unwrap_or_default()).unwrap();
            header.set_size(0);
            header.set_cksum();
            tarball.append(&header, io::empty()).unwrap();
        }
        let (file, parent) =
            (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());
        fs::write(&file, tarball.into_inner().unwrap()).unwrap();
        fs::create_dir(parent.path().join("in")).unwrap();
        let result = archive(file.path(), &parent.path().join("in"), |_| true);
        let relative = |path: &PathBuf| path.strip_prefix(&parent).unwrap().display().to_string();
        let mut files: Vec<_> = files_below(parent.path()).unwrap().iter().map(relative).collect();
        files.sort();
        (result, files)
    }

    #[test]
    fn a_member_outside_the_folder_is_refused() {
        let (result, files) = unpacked(&[("lib/../../out", None)]);
        assert!(result.unwrap_err().to_string().contains("outside its folder"));
        assert!(files.is_empty(), "{files:?}");
    }

    #[test]
    fn no_link_leads_out_and_nothing_is_written_through_one() {
        let (result, files) = unpacked(&[
            ("up", Some("..")),
            ("up/file", None),
            ("here", Some(".")),
            ("out", Some("here/..")),
            ("link", Some("up/file")),
        ]);
        result.unwrap();
        assert_eq!(files, ["in/here", "in/link", "in/up/file"]);
    }
}
