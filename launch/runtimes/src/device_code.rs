//! Which simulated GPU suits the device code in a program and its libraries.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hiptape_codeobj::{Image, image_size};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache};

use crate::elf::{Header, Imports};
use crate::gpu::SimArch;

/// How many of a file's fat binaries are read. One build gives them all the same targets.
const IMAGES_READ: usize = 2;

/// The alignment of each fat binary in `.hip_fatbin`.
const ALIGNMENT: u64 = 4096;

/// The device code in one file.
#[derive(Debug)]
struct Code {
    file: PathBuf,
    /// What it was built for.
    targets: BTreeSet<&'static str>,
    runs_on: HashSet<SimArch>,
}

/// The architecture that suits `files`, the first of which weighs most, and the libraries that they
/// load. The error says why none does.
pub(crate) fn choose(files: &[PathBuf], search_path: &OsStr) -> Result<SimArch, String> {
    let own: Vec<_> = files.iter().filter_map(|file| Code::of(file)).collect();
    let libraries = files.iter().flat_map(|file| Imports::closure(file, search_path));
    let all: Vec<_> = own.into_iter().chain(libraries.filter_map(|it| Code::of(&it))).collect();
    let Some(first) = all.first() else { return Ok(SimArch::DEFAULT) };

    let served = |it: &SimArch| all.iter().filter(|code| code.runs_on.contains(it)).count();
    let rank = |it: &&SimArch| Reverse((first.runs_on.contains(it), served(it)));
    let best = SimArch::ALL.iter().min_by_key(rank).filter(|it| served(it) > 0);
    let is_programs = files.contains(&first.file);
    best.copied().filter(|it| !is_programs || first.runs_on.contains(it)).ok_or_else(|| {
        format!(
            "the device code in {:?} is for {}, and the simulator has {}, so its kernels cannot \
             run; build it with --offload-arch for one of those, or pass --kernels stub to run \
             it with kernels that do nothing",
            first.file,
            Vec::from_iter(first.targets.iter().copied()).join(", "),
            SimArch::names()
        )
    })
}

impl Code {
    /// `None` if the file has no code for a GPU that we know of.
    fn of(path: &Path) -> Option<Self> {
        let file = File::open(path.is_file().then_some(path)?).ok()?;
        let (mut offset, end) = fat_binaries(&file).or(Some((0, file.metadata().ok()?.len())))?;
        let mut code =
            Self { file: path.to_owned(), targets: BTreeSet::new(), runs_on: HashSet::new() };
        for _ in 0..IMAGES_READ {
            let Some(bytes) = image_at(&file, offset, end) else { break };
            for object in Image::parse(&bytes).iter().flat_map(Image::code_objects) {
                code.targets.extend(object.architecture());
                code.runs_on.extend(SimArch::ALL.iter().filter(|it| object.runs_on(it.name())));
            }
            if !code.targets.is_empty() {
                return Some(code);
            }
            offset += (bytes.len() as u64).next_multiple_of(ALIGNMENT);
        }
        None
    }
}

/// Where a host program or library has its fat binaries: nowhere, if it has none. `None` for
/// another kind of file, which may be an image itself.
fn fat_binaries(file: &File) -> Option<(u64, u64)> {
    let data = &ReadCache::new(file);
    let header =
        Header::parse(data).ok().filter(|it| it.e_machine(LE) != object::elf::EM_AMDGPU)?;
    let section = header.sections(LE, data).ok()?.section_by_name(LE, b".hip_fatbin");
    let (offset, size) = section.and_then(|(_, it)| it.file_range(LE)).unwrap_or_default();
    Some((offset, offset.saturating_add(size).min(file.metadata().ok()?.len())))
}

fn image_at(file: &File, offset: u64, end: u64) -> Option<Vec<u8>> {
    let room = end.checked_sub(offset).filter(|&room| room > 0)?;
    let read = |at: usize, bytes: &mut [u8]| {
        file.read_exact_at(bytes, offset.saturating_add(at as u64)).is_ok()
    };
    let mut bytes = vec![0; image_size(read).ok().filter(|&size| size as u64 <= room)?];
    read(0, &mut bytes).then_some(bytes)
}
