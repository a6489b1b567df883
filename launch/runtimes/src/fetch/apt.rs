//! Packages from Debian or AMD, through the machine's apt with state of its own. Nothing is installed.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempPath;

use super::download::{Download, mirrored};
use super::job::Job;
use crate::catalogue::source::{Repository, is_http};
use crate::error::{AtPath, Result};
use crate::glibc;
use crate::host::setting;

pub(super) const DEBIAN_ADVICE: &str = "Check the network. If Debian has moved on from this version, set \
    HIPTAPE_DEBIAN_MIRROR to a snapshot of the archive that has it, or pass --runtime FOLDER.";

pub(super) const ADVICE: &str = "Check the version and the network, or install this ROCm by other \
    means and pass its folder to `hiptape runtime add`.";

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Read after the machine's own settings, of which the proxies and credentials stay in force.
const SETTINGS: &str = r#"
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "amd64";
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::Retries "3";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11-icons-small::DefaultEnabled "false";
Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";
Acquire::IndexTargets::deb::CNF::DefaultEnabled "false";
Debug::NoLocking "true";
"#;

/// Each of apt's places, and what stands for it in the scratch folder.
const PLACES: [(&str, &str); 8] = [
    ("Dir::State", "."),
    ("Dir::State::Lists", "lists"),
    ("Dir::State::status", "empty"),
    ("Dir::Cache", "."),
    ("Dir::Etc::SourceList", "empty"),
    ("Dir::Etc::SourceParts", "sources"),
    ("Dir::Etc::Preferences", "empty"),
    ("Dir::Etc::PreferencesParts", "preferences"),
];

/// A repository, and the keys that its packages are checked against.
pub(super) struct Archive {
    mirror: String,
    /// A keyring, and perhaps the fingerprint of the one key in it that counts.
    signed_by: String,
    /// Whether the user has named it. It may then be a snapshot, whose lists have expired.
    may_be_old: bool,
    _keyring: Option<TempPath>,
}

/// The error says what is missing and how to get it.
pub(super) fn find_tools() -> Result<(), String> {
    match ["apt-get", "dpkg-deb"].iter().find(|tool| which::which(tool).is_err()) {
        Some(tool) => Err(format!(
            "{tool} is not on PATH; install apt and dpkg, choose a release from another source \
             (see `hiptape runtime list`), or pass --runtime FOLDER"
        )),
        None => Ok(()),
    }
}

impl Archive {
    /// Debian's, as this machine reaches it. The error says what is missing and how to get it.
    pub(super) fn debian() -> Result<Self, String> {
        find_tools()?;
        let keyring: PathBuf = setting("HIPTAPE_DEBIAN_KEYRING").unwrap_or(KEYRING.into()).into();
        if !keyring.is_file() {
            return Err(format!(
                "there is no {}; install debian-archive-keyring, or set HIPTAPE_DEBIAN_KEYRING",
                keyring.display()
            ));
        }
        let named = setting("HIPTAPE_DEBIAN_MIRROR");
        let may_be_old = named.is_some();
        let mirror = named.or_else(machine_mirror).ok_or(
            "apt's sources name no Debian mirror; set HIPTAPE_DEBIAN_MIRROR to the URL of one",
        )?;
        Ok(Self { mirror, signed_by: keyring.display().to_string(), may_be_old, _keyring: None })
    }

    /// A repository of the catalogue. Its key is downloaded, and counts only if its fingerprint fits.
    pub(super) fn of(job: &Job, repository: &Repository) -> Result<Self> {
        let key = if is_http(repository.key()) {
            let download = Download::of(repository.key(), job.what())?;
            download.discard();
            job.without_spinner(|| download.complete()).map_err(|cause| job.failure(cause))?;
            let key = fs::read(&download.file).at(&download.file);
            download.discard();
            key?
        } else {
            fs::read(repository.key()).at(repository.key())?
        };
        // apt tells a keyring's form by its name.
        let name = if key.trim_ascii_start().starts_with(b"-----") { "key.asc" } else { "key.gpg" };
        // It is not kept in the cache, whose path may have a space, and which apt's own user may
        // not be let into.
        let keyring =
            tempfile::Builder::new().suffix(name).tempfile().at(&job.scratch)?.into_temp_path();
        fs::write(&keyring, key).at(&keyring)?;
        fs::set_permissions(&keyring, Permissions::from_mode(0o644)).at(&keyring)?;
        Ok(Self {
            mirror: mirrored(&repository.url),
            signed_by: format!("{} {}", keyring.display(), repository.fingerprint()),
            may_be_old: true,
            _keyring: Some(keyring),
        })
    }

    /// Unpacks the packages, with all that they depend on.
    pub(super) fn install(&self, job: &Job, suites: &[String], packages: &[String]) -> Result<()> {
        self.update(job, &suites.join(" "))?;
        job.step("downloading");
        job.run(
            apt_get(job)
                .args(["install", "--download-only", "--yes", "--target-release", &suites[0]])
                .args(packages),
        )?;
        unpack(job)
    }

    /// Unpacks the packages without what they depend on.
    pub(super) fn unpack_alone(
        &self,
        job: &Job,
        suite: &str,
        packages: &[impl AsRef<OsStr>],
    ) -> Result<()> {
        self.update(job, suite)?;
        job.step("downloading");
        job.run(apt_get(job).args(["download", "--"]).args(packages).current_dir(downloads(job)))?;
        unpack(job)
    }

    fn update(&self, job: &Job, suites: &str) -> Result<()> {
        job.step("reading the package lists");
        for folder in ["lists/partial", "archives/partial", "sources", "preferences"] {
            fs::create_dir_all(job.scratch.join(folder)).at(&job.scratch)?;
        }
        let Self { mirror, signed_by, .. } = self;
        let expiry = if self.may_be_old { "Check-Valid-Until: no\n" } else { "" };
        let sources = format!(
            "Types: deb\nURIs: {mirror}\nSuites: {suites}\nComponents: main\nSigned-By: {signed_by}\n{expiry}"
        );
        for (file, text) in
            [("sources/debian.sources", &*sources), ("apt.conf", SETTINGS), ("empty", "")]
        {
            fs::write(job.scratch.join(file), text).at(&job.scratch)?;
        }
        job.run(apt_get(job).arg("update"))
    }
}

/// The mirror in the machine's apt sources: the one whose lists say that it is Debian's, or, where
/// no lists have been downloaded, the one with Debian's usual path.
fn machine_mirror() -> Option<String> {
    let targets = |options: &[&str]| {
        let output = Command::new("apt-get")
            .args(["indextargets", "--format", "$(REPO_URI) $(LABEL)", "Component: main"])
            .args(options)
            .output();
        String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
            .into_owned()
    };
    let labelled = targets(&[]);
    if let Some(mirror) = labelled.lines().find_map(|line| line.strip_suffix(" Debian")) {
        return Some(mirror.to_owned());
    }
    let all = targets(&["--no-release-info"]);
    let mut mirrors = all.lines().filter_map(|line| line.split(' ').next());
    mirrors.find(|url| url.ends_with("/debian/") || url.ends_with("/debian.list/")).map(Into::into)
}

fn apt_get(job: &Job) -> Command {
    let mut command = Command::new("apt-get");
    command.arg("--config-file").arg(job.scratch.join("apt.conf"));
    for (place, path) in PLACES {
        let mut option = OsString::from(format!("--option={place}="));
        option.push(job.scratch.join(path));
        command.arg(option);
    }
    command
}

fn downloads(job: &Job) -> PathBuf {
    job.scratch.join("archives")
}

fn unpack(job: &Job) -> Result<()> {
    job.step("unpacking");
    let downloads = downloads(job);
    for entry in fs::read_dir(&downloads).at(&downloads)? {
        let package = entry.at(&downloads)?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            job.run(Command::new("dpkg-deb").arg("--extract").arg(&package).arg(&job.folder))?;
        }
    }
    glibc::adapt(&job.folder, &job.folder.join("usr/lib/x86_64-linux-gnu")).at(&job.folder)
}
