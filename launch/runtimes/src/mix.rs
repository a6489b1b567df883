//! Runtimes whose layers come from different releases.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::elf::{self, Imports};
use crate::error::{AtPath, Error, Result};
use crate::layout::{self, Layer, LibraryName};
use crate::runtime::{Kind, Runtime};
use crate::{cache, digest, links};

/// Each name that the loader may ask for, and the file that it is to find.
type Links = BTreeMap<String, PathBuf>;

impl Runtime {
    /// This runtime with one layer taken from `donor`. It may itself be mixed.
    ///
    /// The error is [`Error::CannotMix`] if HIP needs a function or a soname that the other layers
    /// lack. A mix that links may still fail in ways that neither release does.
    pub fn with_layer(&self, layer: Layer, donor: &Self) -> Result<Self> {
        let part = |it: Layer| if it == layer { donor } else { self }.source_of(it).clone();
        let parts = [Layer::Hip, Layer::Rocr, Layer::Comgr].map(part);
        if parts.iter().all(|part| part.library == parts[0].library) {
            return Ok(parts[0].clone());
        }
        let links = links_of(&parts).map_err(|cause| Error::CannotMix {
            what: format!("{self} and the {layer} of {donor}"),
            cause,
        })?;

        let hip = &parts[0];
        let root = cache::folder(&format!("mix-{}", digest::stamp(links.values()).at(&hip.root)?));
        let file_name = hip.library.file_name().unwrap_or_default();
        let library = root.join("lib").join(file_name);
        cache::fill_once(&root, "a mixed runtime", || {
            fill(&library, &hip.library, &links).at(&root)
        })?;

        let others = Layer::ALL.iter().zip(&parts).filter(|(_, part)| part.library != hip.library);
        let others = others.map(|(layer, part)| format!("+{}={}", keyword(*layer), part.name));
        Ok(Self {
            name: format!("{}{}", hip.name, others.collect::<String>()),
            place: hip.place,
            is_exact: hip.is_exact,
            root,
            library,
            original: None,
            glibc: hip.glibc.clone(),
            named: true,
            kind: Kind::Mixed(Box::new(parts)),
        })
    }
}

/// How `--runtime` names a layer.
pub(crate) fn keyword(layer: Layer) -> String {
    layer.to_string().to_ascii_lowercase()
}

fn links_of(parts: &[Runtime; 3]) -> Result<Links, String> {
    let file = |runtime: &Runtime, layer: Layer| {
        let found = runtime.file_of(layer).filter(|_| !runtime.is_cuda());
        found.ok_or_else(|| format!("{runtime} has no {}", layer.stem()))
    };
    let hip = &parts[0];
    let mut entry_points = vec![(hip, Layer::Hip.stem(), hip.library.clone())];
    for stem in ["libhiprtc", "libhiprtc-builtins"] {
        entry_points.extend(layout::library_in(hip.library_dir(), stem).map(|it| (hip, stem, it)));
    }
    let (imports, _) = elf::symbols(&file(hip, Layer::Hip)?);
    for (layer, prefix) in [(Layer::Rocr, "hsa_"), (Layer::Comgr, "amd_comgr_")] {
        let part = &parts[layer as usize];
        let (own, other) = (file(hip, layer)?, file(part, layer)?);
        if let (Some(needed), Some(offered)) = (links::major_of(&own), links::major_of(&other))
            && needed != offered
        {
            return Err(format!("HIP needs {}.so.{needed}, not .so.{offered}", layer.stem()));
        }
        let (_, exports) = elf::symbols(&other);
        if let Some(name) = imports.difference(&exports).find(|name| name.starts_with(prefix)) {
            return Err(format!("HIP needs {}, which that {layer} lacks", name.escape_debug()));
        }
        entry_points.push((part, layer.stem(), other));
    }

    // The folder is flat, and every library is opened through it, so `$ORIGIN` leads here too.
    let mut links = Links::new();
    for (runtime, stem, library) in &entry_points {
        let mut unread = vec![library.clone()];
        while let Some(user) = unread.pop().and_then(|file| Imports::of(&file)) {
            for name in user.needed.iter().filter(|name| !name.contains('/')) {
                let stem = LibraryName::of(name.as_ref()).map(|name| name.stem);
                if let Some((.., chosen)) = entry_points.iter().find(|it| Some(it.1) == stem) {
                    links.insert(name.clone(), chosen.clone());
                } else if let Some(found) = user.locate(name, runtime.library_dir().as_os_str())
                    && let Ok(found) = fs::canonicalize(found)
                    && links.get(name).is_none_or(|known| age(known) < age(&found))
                {
                    links.insert(name.clone(), found.clone());
                    unread.push(found);
                }
            }
        }
        links.extend(links::usual_names(stem, library).into_iter().map(|it| (it, library.clone())));
    }
    Ok(one_of_each(&links))
}

/// Makes a wheel's renamed library and its namesake one. Two copies of libnuma break each other.
fn one_of_each(links: &Links) -> Links {
    fn kind(name: &str) -> Option<(&str, u32)> {
        let name = LibraryName::of(name.as_ref())?;
        Some((name.stem, name.major()?))
    }
    let chosen = |name: &String, own: &PathBuf| {
        let namesakes = links.iter().filter(|(it, _)| kind(it).is_some() && kind(it) == kind(name));
        // Of two with the same numbers, the one that was not renamed sorts last.
        namesakes.max_by_key(|(_, file)| age(file)).map_or(own, |(_, file)| file).clone()
    };
    links.iter().map(|(name, own)| (name.clone(), chosen(name, own))).collect()
}

/// Of two builds of a library that layers share, such as libstdc++, the newer serves both.
fn age(library: &Path) -> Vec<u64> {
    LibraryName::of(library).map(|name| name.age()).unwrap_or_default()
}

/// HIP is a file here and not a link, so that its resolved path, too, finds the other layers.
fn fill(library: &Path, original: &Path, links: &Links) -> io::Result<()> {
    fs::create_dir(crate::host::folder_of(library))?;
    fs::hard_link(original, library).or_else(|_| fs::copy(original, library).map(drop))?;
    for (name, target) in links {
        let link = library.with_file_name(name);
        if link != library {
            symlink(if target == original { library } else { target }, link)?;
        }
    }
    Ok(())
}
