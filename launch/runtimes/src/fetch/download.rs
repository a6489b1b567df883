//! Downloads that go on where they were cut off.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hiptape_preloads::cache_dir;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::catalogue::source::host_of;
use crate::error::{AtPath, Result};
use crate::{cache, digest, host};

/// The largest file that is downloaded.
const MAX_BYTES: u64 = 32 << 30;

/// How many attempts in a row may bring nothing new.
const ATTEMPTS: u32 = 3;

/// How long a server may take to answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// How long one answer may last before the rest is asked for anew. This is what ends a stall.
const LEG: Duration = Duration::from_secs(120);

/// `url`, or its place on the mirror of AMD's hosts that `HIPTAPE_AMD_MIRROR` names.
pub(super) fn mirrored(url: &str) -> String {
    let is_amds =
        host_of(url).is_some_and(|it| it.ends_with(".amd.com") || it == "repo.radeon.com");
    match (host::setting("HIPTAPE_AMD_MIRROR"), url.split_once("://")) {
        (Some(mirror), Some((_, rest))) if is_amds => {
            format!("{}/{rest}", mirror.trim_end_matches('/'))
        }
        _ => url.to_owned(),
    }
}

/// A URL's file in the cache, of which an earlier process may have left a part.
pub(super) struct Download {
    url: String,
    pub(super) file: PathBuf,
    _lock: File,
}

/// Why an attempt did not finish.
enum Setback {
    /// Another may get further.
    CutOff(String),
    Final(String),
}

impl Download {
    pub(super) fn of(url: &str, what: &str) -> Result<Self> {
        let file = cache_dir().join("downloads").join(digest::key(url));
        let lock = cache::lock(&file, what)?;
        File::options().append(true).create(true).open(&file).at(&file)?;
        Ok(Self { url: mirrored(url), file, _lock: lock })
    }

    /// How much has arrived.
    pub(super) fn size(&self) -> u64 {
        self.file.metadata().map_or(0, |file| file.len())
    }

    /// The file that holds the server's name for the version of which we have a part.
    fn validator(&self) -> PathBuf {
        self.file.with_extension("validator")
    }

    /// Forgets what has arrived.
    pub(super) fn discard(&self) {
        // What cannot be removed fails its check next time too.
        let _ = (fs::remove_file(&self.file), fs::remove_file(self.validator()));
    }

    /// Gets what is still missing. The error says why that could not be done.
    pub(super) fn complete(&self) -> Result<(), String> {
        let agent = agent();
        let (mut furthest, mut fruitless, mut leg) = (self.size(), 0, LEG);
        loop {
            let cause = match self.attempt(&agent, &mut leg) {
                Ok(()) => return Ok(()),
                Err(Setback::CutOff(cause)) => {
                    fruitless = if self.size() > furthest { 0 } else { fruitless + 1 };
                    furthest = furthest.max(self.size());
                    if fruitless < ATTEMPTS {
                        continue;
                    }
                    cause
                }
                Err(Setback::Final(cause)) => cause,
            };
            let path = self.url.splitn(4, '/').nth(3).and_then(|path| path.split('?').next());
            let host = host_of(&self.url).unwrap_or_default();
            return Err(format!("{host}/{}: {cause}", path.unwrap_or_default()));
        }
    }

    fn attempt(&self, agent: &Agent, leg: &mut Duration) -> Result<(), Setback> {
        let local = |error: io::Error| Setback::Final(format!("{:?}: {error}", self.file));
        let had = self.size();
        let mut request = agent.get(&self.url).config().timeout_recv_body(Some(*leg)).build();
        if had > 0 {
            request = request.header("Range", format!("bytes={had}-"));
            if let Ok(validator) = fs::read_to_string(self.validator()) {
                request = request.header("If-Range", validator);
            }
        }
        let response = request.call().map_err(|error| Setback::Final(error.to_string()))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let range = header("Content-Range").unwrap_or_default();
        let start = match response.status().as_u16() {
            200 => 0,
            206 if range.starts_with(&format!("bytes {had}-")) => had,
            416 if range == format!("bytes */{had}") => return Ok(()),
            206 | 416 => {
                self.discard();
                return Err(Setback::CutOff("the server sends other bytes than asked for".into()));
            }
            500.. => return Err(Setback::CutOff(response.status().to_string())),
            _ => return Err(Setback::Final(response.status().to_string())),
        };
        if start < had {
            // This server starts again each time, so the whole must fit in one answer.
            *leg = leg.saturating_mul(10);
        }
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(start == 0)
            .open(&self.file)
            .map_err(local)?;
        file.seek(SeekFrom::Start(start)).map_err(local)?;
        let strong_tag = header("ETag").filter(|tag| !tag.starts_with("W/"));
        if let Some(validator) = strong_tag.or(header("Last-Modified")) {
            fs::write(self.validator(), validator).map_err(local)?;
        }

        let total = response.body().content_length().map(|rest| rest.saturating_add(start));
        let too_large = || Setback::Final(format!("it is larger than {}", HumanBytes(MAX_BYTES)));
        if total > Some(MAX_BYTES) {
            return Err(too_large());
        }
        let progress = progress(start, total);
        let mut body = response.into_body().into_reader().take(MAX_BYTES + 1 - start);
        let copied = io::copy(&mut progress.wrap_read(&mut body), &mut file);
        progress.finish_and_clear();
        match copied {
            Ok(_) if body.limit() == 0 => Err(too_large()),
            Ok(_) => Ok(()),
            Err(error) if error.kind() == io::ErrorKind::StorageFull => Err(local(error)),
            Err(error) => Err(Setback::CutOff(error.to_string())),
        }
    }
}

/// A client that trusts the machine's certificates, and uses the proxy in its environment.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, which public files do not need"
)]
fn agent() -> Agent {
    let roots = rustls_native_certs::load_native_certs().certs;
    let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::from(roots));
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .user_agent(concat!("hiptape/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(PATIENCE))
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_response(Some(PATIENCE))
        .build()
        .into()
}

/// A bar at a terminal, else a line for each answer.
fn progress(start: u64, total: Option<u64>) -> ProgressBar {
    let style = ProgressStyle::with_template("  {bytes} of {total_bytes} {wide_bar} {eta}");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style.expect("the template is valid")).with_position(start);
    if bar.is_hidden() {
        let total = total.map_or("a file".to_owned(), |bytes| HumanBytes(bytes).to_string());
        match start {
            0 => eprintln!("  downloading {total}"),
            _ => eprintln!("  resuming at {} of {total}", HumanBytes(start)),
        }
    }
    bar
}

/// Checks a file against the SHA-256 that it should have, if that is known, and returns its own.
pub(super) fn verify(file: &Path, expected: Option<&str>) -> Result<String, String> {
    let found = digest::sha256(file).map_err(|error| format!("{file:?}: {error}"))?;
    match expected {
        Some(expected) if !expected.eq_ignore_ascii_case(&found) => {
            Err(format!("its sha256 is {found}, not {expected}"))
        }
        Some(_) => Ok(found),
        None => {
            eprintln!("  no sha256 was given to check; the file's is {found}");
            Ok(found)
        }
    }
}
