//! The list of a cached folder's libraries, by which damage to them is noticed.
//!
//! A line has a library's SHA-256, its size, the time at which it was written, and its path. A link
//! has `-` for the first three.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::digest::sha256;
use crate::layout::LibraryName;

const FILE: &str = ".manifest";

/// How closely libraries are looked at.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    /// Only those whose time has changed are read. This is fast enough for every launch.
    Quick,
    /// All are read.
    Thorough,
}

/// Every file and link below `folder`. Links to folders are not followed.
pub(crate) fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() { &mut folders } else { &mut files }.push(entry.path());
        }
    }
    Ok(files)
}

pub(super) fn write(folder: &Path) -> io::Result<()> {
    let mut lines = Vec::new();
    for path in files_below(folder)? {
        let name = path.strip_prefix(folder).ok().and_then(Path::to_str);
        let Some(name) = name.filter(|it| !it.contains('\n') && LibraryName::of(&path).is_some())
        else {
            continue;
        };
        let file = path.symlink_metadata()?;
        if file.is_file() {
            lines.push(format!("{} {} {} {name}\n", sha256(&path)?, file.len(), time_of(&file)));
        } else if path.exists() {
            lines.push(format!("- - - {name}\n"));
        }
    }
    lines.sort();
    save(folder, &lines.concat())
}

fn save(folder: &Path, text: &str) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(folder)?;
    fs::write(&file, text)?;
    fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    file.persist(folder.join(FILE))?;
    Ok(())
}

fn time_of(file: &fs::Metadata) -> String {
    format!("{}.{:09}", file.mtime(), file.mtime_nsec())
}

pub(crate) fn exists(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

/// What is wrong with a folder that has a manifest.
pub(crate) fn damage(folder: &Path, check: Check) -> Option<String> {
    let text = fs::read_to_string(folder.join(FILE)).ok()?;
    let mut now = String::new();
    for line in text.lines() {
        let [hash, size, time, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Some(format!("{FILE} is cut short"));
        };
        let path = folder.join(name);
        let Ok(file) = path.metadata() else { return Some(format!("{name} is missing")) };
        let time_now = if hash == "-" { time.to_owned() } else { time_of(&file) };
        if hash != "-" && file.len().to_string() != size {
            return Some(format!("{name} has {} bytes, not {size}", file.len()));
        }
        let is_suspect = hash != "-" && (time_now != time || check == Check::Thorough);
        if is_suspect && sha256(&path).ok().as_deref() != Some(hash) {
            return Some(format!("{name} has changed"));
        }
        now += &format!("{hash} {size} {time_now} {name}\n");
    }
    if now != text {
        // A cache that was copied has new times. One that cannot be written is read again next time.
        let _ = save(folder, &now);
    }
    None
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::symlink;
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn each_kind_of_damage_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, library) = (folder.path(), &folder.path().join("liba.so.1.0"));
        let put = |bytes: &str, time| {
            fs::write(library, bytes).unwrap();
            File::open(library).unwrap().set_modified(time).unwrap();
        };
        let (then, now) = (SystemTime::UNIX_EPOCH, SystemTime::now());
        put("whole", then);
        symlink(library, folder.join("liba.so.1")).unwrap();
        write(folder).unwrap();

        put("wh", then);
        assert_eq!(damage(folder, Check::Quick).unwrap(), "liba.so.1.0 has 2 bytes, not 5");
        put("whale", now);
        assert_eq!(damage(folder, Check::Quick).unwrap(), "liba.so.1.0 has changed");
        put("whale", then);
        assert_eq!(damage(folder, Check::Thorough).unwrap(), "liba.so.1.0 has changed");
        put("whole", now);
        assert_eq!(damage(folder, Check::Quick), None);
        fs::remove_file(folder.join("liba.so.1")).unwrap();
        assert_eq!(damage(folder, Check::Quick).unwrap(), "liba.so.1 is missing");
    }
}
