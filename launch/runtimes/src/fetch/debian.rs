//! Packages from Debian, through the machine's apt with state of its own. Nothing is installed.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use super::Job;
use crate::error::AtPath;
use crate::{Result, Version, glibc};

pub(super) const ADVICE: &str = "Check the network. If Debian has moved on from this version, set \
    HIPTAPE_DEBIAN_MIRROR to a snapshot of the archive that has it, or pass --runtime FOLDER.";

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

/// A Debian mirror, and the keys that its packages are checked against.
pub(super) struct Archive {
    mirror: String,
    keyring: PathBuf,
}

impl Archive {
    /// The archive of this machine. The error says what is missing and how to get it.
    pub(super) fn find() -> Result<Self, String> {
        if let Some(tool) = ["apt-get", "dpkg-deb"].iter().find(|tool| which::which(tool).is_err())
        {
            return Err(format!(
                "{tool} is not on PATH; install apt and dpkg, choose a release from conda-forge \
                 (see `hiptape runtime list`), or pass --runtime FOLDER"
            ));
        }
        let keyring: PathBuf = setting("HIPTAPE_DEBIAN_KEYRING").unwrap_or(KEYRING.into()).into();
        if !keyring.is_file() {
            return Err(format!(
                "there is no {}; install debian-archive-keyring, or set HIPTAPE_DEBIAN_KEYRING",
                keyring.display()
            ));
        }
        let mirror = setting("HIPTAPE_DEBIAN_MIRROR").or_else(machine_mirror).ok_or(
            "apt's sources name no Debian mirror; set HIPTAPE_DEBIAN_MIRROR to the URL of one",
        )?;
        Ok(Self { mirror, keyring })
    }

    /// Unpacks `version` of the packages, with all that they depend on.
    pub(super) fn install(
        &self,
        job: &Job,
        suites: &[&str],
        packages: &[&str],
        version: Version,
    ) -> Result<()> {
        self.update(job, suites)?;
        job.step("downloading");
        job.run(
            apt_get(job)
                .args(["install", "--download-only", "--yes", "--target-release", suites[0]])
                .args(packages.iter().map(|package| format!("{package}={version}*"))),
        )?;
        unpack(job)
    }

    /// Unpacks the packages without what they depend on.
    pub(super) fn unpack_alone(&self, job: &Job, suite: &str, packages: &[&str]) -> Result<()> {
        self.update(job, &[suite])?;
        job.step("downloading");
        job.run(apt_get(job).args(["download", "--"]).args(packages).current_dir(downloads(job)))?;
        unpack(job)
    }

    fn update(&self, job: &Job, suites: &[&str]) -> Result<()> {
        job.step("reading the package lists");
        for folder in ["lists/partial", "archives/partial", "sources", "preferences"] {
            fs::create_dir_all(job.scratch.join(folder)).at(&job.scratch)?;
        }
        let sources = format!(
            "Types: deb\nURIs: {}\nSuites: {}\nComponents: main\nSigned-By: {}\n",
            self.mirror,
            suites.join(" "),
            self.keyring.display()
        );
        for (file, text) in
            [("sources/debian.sources", &*sources), ("apt.conf", SETTINGS), ("empty", "")]
        {
            fs::write(job.scratch.join(file), text).at(&job.scratch)?;
        }
        job.run(apt_get(job).arg("update"))
    }
}

fn setting(name: &str) -> Option<String> {
    Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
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
