//! Where a recording's tapes go, and which files there it may replace.
//!
//! A recording replaces what an earlier one left, and never the tape of one that runs at the same
//! time. Clocks cannot tell those apart on a network file system. So the files are listed before the
//! program starts, and the recorder replaces one only if it is still as it was listed.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use hiptape_runtimes::Result;
use hiptape_trace::Membership;
use hiptape_trace::write::claims::{self, Claims};
use tempfile::TempDir;

use crate::at;

/// The name of a recording's first tape, with what was there before the recording.
#[derive(Clone, Debug)]
pub struct Destination {
    template: PathBuf,
    /// Each file that may be replaced, with its fingerprint.
    earlier: Vec<(PathBuf, String)>,
}

impl Destination {
    /// Looks at what is there now. `{rank}` in the file name stands for each process's rank.
    pub fn new(template: impl AsRef<Path>) -> Destination {
        let template = template.as_ref().to_owned();
        let own = Membership::of_this_process();
        let is_finished = |path: &PathBuf| {
            Membership::of_tape(path).ok().is_none_or(|other| {
                // A job's id may come again, but then a tape that has its rank in its name is stale.
                let may_be_peer = own.is_peer_of(&other) && !is_ranked(&template);
                !may_be_peer && !other.recording.as_deref().is_some_and(is_running)
            })
        };
        let earlier = names(&template).into_iter().filter_map(|path| {
            let fingerprint = claims::fingerprint(&path)?;
            is_finished(&path).then_some((path, fingerprint))
        });
        Destination { earlier: earlier.collect(), template }
    }

    /// The tape of a process that has this one's rank.
    pub fn first_tape(&self) -> PathBuf {
        Membership::of_this_process().tape_path(&self.template)
    }

    /// Fails if no tape can be written there.
    pub fn check(&self) -> Result<()> {
        let tape = self.first_tape();
        let check = || {
            if tape.metadata().is_ok_and(|existing| !existing.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            if let Err(error) = tape.symlink_metadata()
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error);
            }
            if tape.as_os_str().as_encoded_bytes().ends_with(b"/") {
                return Err(io::Error::other("it names a folder"));
            }
            tempfile::tempfile_in(path::absolute(&tape)?.with_file_name("")).map(drop)
        };
        check().map_err(at(&tape))
    }

    pub(crate) fn template(&self) -> &Path {
        &self.template
    }

    /// Starts a recording to it.
    pub(crate) fn open(&self) -> Result<Running> {
        let id = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let place = folder_of(&id);
        let start = || {
            let place = path::absolute(&place)?;
            let name = place.file_name().unwrap_or_default();
            let folder = tempfile::Builder::new()
                .prefix(name)
                .rand_bytes(0)
                .tempdir_in(place.with_file_name(""))?;
            let lock = File::open(folder.path())?;
            // Without locks, other recordings still spare a tape that changes after they start.
            let _ = lock.try_lock();
            let claims = Claims::create(folder.path(), &self.earlier)?;
            Ok(Running { id, claims, _lock: lock, _folder: folder })
        };
        start().map_err(at(&std::env::temp_dir()))
    }
}

/// A recording that has started. Others spare its tapes until this is dropped.
pub(crate) struct Running {
    pub(crate) id: String,
    pub(crate) claims: Claims,
    _lock: File,
    _folder: TempDir,
}

fn folder_of(recording: &str) -> PathBuf {
    std::env::temp_dir().join(format!("hiptape-{recording}"))
}

fn is_running(recording: &str) -> bool {
    let folder = folder_of(recording);
    recording.bytes().all(|byte| byte.is_ascii_hexdigit())
        && folder.is_dir()
        && File::open(folder)
            .is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn is_ranked(template: &Path) -> bool {
    template.file_name().and_then(|it| it.to_str()).is_some_and(|it| it.contains(Membership::RANK))
}

/// The paths that a template stands for: itself, or the existing files that some rank would name so.
fn names(template: &Path) -> Vec<PathBuf> {
    let name = template.file_name().and_then(|name| name.to_str());
    let Some((start, _)) = name.and_then(|name| name.split_once(Membership::RANK)) else {
        return vec![template.to_owned()];
    };
    let entries = fs::read_dir(template.with_file_name(".")).into_iter().flatten().flatten();
    let ranked = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let (rest, path) = (name.strip_prefix(start)?, template.with_file_name(&name));
        let mut ranks = (1..=rest.len()).map_while(|end| rest.get(..end)?.parse().ok());
        let mut process = Membership::default();
        let is_named = ranks.any(|rank| {
            process.rank = Some(rank);
            process.tape_path(template) == path
        });
        is_named.then_some(path)
    });
    ranked.collect()
}
