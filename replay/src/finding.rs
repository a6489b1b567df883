//! What a replay, or a pair of replays, can turn up.

use std::fmt;

use hiptape_trace::printable;
use indicatif::BinaryBytes;
use serde::{Deserialize, Serialize};

/// What stands for the function in a finding about the end of the process.
pub(crate) const EXIT: &str = "exit";
/// The field of a difference in the bytes that came back from the device.
pub(crate) const READ_BACK: &str = "read_back";

/// A call that did not go as the tape says, or as it goes in the control replay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The call's index on the tape. The end of the process has the index after the last call's.
    pub call: u64,
    /// Its thread.
    pub thread: u32,
    /// Its function, or `exit` for the end of the process.
    pub function: String,
    /// What kind of difference it is.
    pub kind: FindingKind,
    /// What differs: `result`, an output, a read-back, or a part of the footprint.
    pub field: String,
    /// Its value on the tape. For what a tape does not hold, its value in the control replay.
    pub recorded: String,
    /// Its value in the replay.
    pub replayed: String,
    /// The kernel that the call launches, if it does.
    pub kernel: Option<String>,
    /// Whether everything before the call could be replayed. If not, that may be the cause.
    pub certain: bool,
    /// The call as `hiptape show` prints it, and then what explains it. Only the first findings have it.
    pub context: Vec<String>,
    /// What further replays showed, if there were any.
    pub blame: Option<Blame>,
    /// The destroyed object that the call depends on, in words, if there is one.
    pub destroyed: Option<String>,
    /// The amount, if it is a leak.
    pub leak: Option<Leak>,
    /// All the replay's outputs, if `field` is among them.
    #[serde(skip)]
    pub(crate) outputs: String,
}

/// The ways in which a call can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// It has another result, output or read-back.
    Value,
    /// The runtime lacks the function.
    Absent,
    /// The process died in the call.
    Crash,
    /// The call did not return in time.
    Hang,
    /// The call returned, and then its work failed, or the process died or hung before the next.
    Aftermath,
    /// After its last call the process ends in another way.
    Exit,
    /// Memory or descriptors are no longer returned.
    Leak,
    /// It starts or stops waiting for earlier work.
    Wait,
    /// It has another result while earlier work is pending.
    Query,
    /// A counter of a memory pool has another value.
    Pool,
    /// A value of the device that the program asked for by name is another.
    Device,
    /// A notice: the runtime holds more or less memory, and that does not grow.
    Memory,
    /// A notice: a typical call takes more or fewer packets, ioctls or pins.
    Cost,
    /// A notice: a member of a properties struct is another.
    Property,
}

impl FindingKind {
    /// Whether it fails a run only with [`Options::strict`](crate::Options::strict).
    pub fn is_notice(self) -> bool {
        matches!(self, Self::Memory | Self::Cost | Self::Property)
    }

    /// Whether no tape holds it, so that only a second replay can show it.
    pub(crate) fn is_footprint(self) -> bool {
        self.is_notice()
            || matches!(self, Self::Leak | Self::Wait | Self::Query | Self::Pool | Self::Device)
    }

    /// Whether a replay ends with it.
    pub(crate) fn is_fatal(self) -> bool {
        matches!(self, Self::Crash | Self::Hang | Self::Aftermath)
    }

    /// A field of this kind, in words.
    fn label(self, field: &str) -> String {
        let words = field.replace('_', " ");
        match self {
            Self::Exit => "after the last call, the process".to_owned(),
            Self::Leak => format!("leak: {words} not returned"),
            Self::Wait => "waits for earlier work".to_owned(),
            Self::Query => "result while earlier work is pending".to_owned(),
            Self::Memory => format!("{words} held"),
            Self::Cost => format!("{words} per call"),
            _ => printable(field).to_string(),
        }
    }
}

/// What further replays showed of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Blame {
    /// It repeats, and the release that the tape is from does not show it.
    Release,
    /// The release that the tape is from shows it too.
    Control,
    /// It varies from run to run.
    Chance,
}

/// What the driver holds for a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resource {
    /// Bytes of device memory.
    DeviceMemory,
    /// Bytes of host memory that the GPU can reach.
    PinnedMemory,
    /// File descriptors of the driver's.
    Descriptors,
}

impl Resource {
    pub(crate) const ALL: [Resource; 3] =
        [Self::DeviceMemory, Self::PinnedMemory, Self::Descriptors];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::DeviceMemory => "device_memory",
            Self::PinnedMemory => "pinned_memory",
            Self::Descriptors => "descriptors",
        }
    }

    /// An amount, with its unit.
    pub(crate) fn amount(self, amount: u64) -> String {
        match self {
            Self::Descriptors => count(amount, "descriptor"),
            _ => BinaryBytes(amount).to_string().replace(".00", ""),
        }
    }
}

/// What one runtime keeps and another returns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leak {
    /// What is kept.
    pub resource: Resource,
    /// How many bytes or descriptors.
    pub amount: u64,
    /// The calls at which the amount grows, which are all of one function.
    pub calls: Vec<u64>,
    /// The call that returns it after all, if one does.
    pub until: Option<u64>,
    /// The last call that a tape needs to show it.
    #[serde(skip)]
    pub(crate) evident_at: u64,
    /// What all calls of the function take up to there, without the leak and with it.
    #[serde(skip)]
    pub(crate) totals: [i64; 2],
    /// Which of two runtimes has it: 0 or 1.
    #[serde(skip)]
    pub(crate) side: usize,
}

/// A call that goes one way on one runtime, and another way on another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Contrast {
    /// The call's index on the tape. The end of the process has the index after the last call's.
    pub call: u64,
    /// Its function, or `exit` for the end of the process.
    pub function: String,
    /// What kind of difference it is.
    pub kind: FindingKind,
    /// What differs: `result`, an output, a read-back, `outputs` for all of them, or a part of the
    /// footprint.
    pub field: String,
    /// Its value on the first runtime.
    pub before: String,
    /// Its value on the second.
    pub after: String,
    /// The call as `hiptape show` prints it, if it is among the first differences. For a cost, what
    /// the calls have in common.
    pub line: Option<String>,
    /// What explains it.
    pub context: Vec<String>,
    /// The amount, if it is a leak.
    pub leak: Option<Leak>,
}

impl Contrast {
    pub(crate) fn new(
        kind: FindingKind,
        call: u64,
        function: &str,
        field: &str,
        [before, after]: [String; 2],
    ) -> Contrast {
        let (function, field) = (function.to_owned(), field.to_owned());
        Contrast {
            call,
            function,
            kind,
            field,
            before,
            after,
            line: None,
            context: Vec::new(),
            leak: None,
        }
    }

    /// What differs, in words.
    pub fn label(&self) -> String {
        self.kind.label(&self.field)
    }

    /// Writes the call, and its value on each of the two runtimes with these names.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, names: [&str; 2]) -> fmt::Result {
        let line = self.line.as_ref().unwrap_or(&self.function);
        match self.function.as_str() {
            EXIT => writeln!(f, "  at exit")?,
            _ => writeln!(f, "  call {}: {}", self.call, printable(line))?,
        }
        writeln!(f, "    {}", self.label())?;
        for (name, value) in names.iter().zip([&self.before, &self.after]) {
            writeln!(f, "      on {name}: {}", printable(value))?;
        }
        self.context.iter().try_for_each(|line| writeln!(f, "    {}", printable(line)))
    }
}

/// Writes at most this many lines of notices, each about one function.
pub(crate) fn write_notices(
    f: &mut fmt::Formatter<'_>,
    notices: &[Contrast],
    lines: usize,
) -> fmt::Result {
    const PER_LINE: usize = 3;
    let groups: Vec<_> = notices.chunk_by(|a, b| (a.call, a.kind) == (b.call, b.kind)).collect();
    for group in groups.iter().take(lines) {
        let subject = match &group[0] {
            Contrast { kind: FindingKind::Cost, line: Some(line), .. } => line,
            Contrast { function, .. } if function == EXIT => "at exit",
            Contrast { function, .. } => function,
        };
        let change = |it: &Contrast| {
            format!(
                "{} {} -> {}",
                it.kind.label(&it.field),
                printable(&it.before),
                printable(&it.after)
            )
        };
        let more = (group.len() > PER_LINE).then(|| format!("and {} more", group.len() - PER_LINE));
        let changes: Vec<_> = group.iter().take(PER_LINE).map(change).chain(more).collect();
        writeln!(f, "  {}: {}", printable(subject), changes.join(", "))?;
    }
    if groups.len() > lines {
        writeln!(f, "  and {} more; `--json` lists them", groups.len() - lines)?;
    }
    Ok(())
}

/// Something that hiptape, not the runtime, could not do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// The index of the call, if it is known.
    pub call: Option<u64>,
    /// That call's function.
    pub function: Option<String>,
    /// Why not.
    pub reason: String,
}

impl Gap {
    pub(crate) fn at(call: u64, function: &str, reason: String) -> Gap {
        Gap { call: Some(call), function: Some(function.to_owned()), reason }
    }

    pub(crate) fn general(reason: String) -> Gap {
        Gap { call: None, function: None, reason }
    }
}

/// Something that the tape does, and that a verdict does not cover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unchecked {
    /// What it is, and why it was not checked.
    pub what: String,
    /// The first call at which it happens, if that is known.
    pub call: Option<u64>,
    /// How often it happens, if that is known.
    pub times: Option<u64>,
    /// Whether it may hide the answer. The verdict is then not "the same".
    pub may_hide: bool,
}

impl Unchecked {
    /// How the text starts about a crash after the last call that a replay did not repeat.
    pub(crate) const CRASH_ON_TAPE: &str = "why the program";

    pub(crate) fn new(what: impl Into<String>) -> Unchecked {
        Unchecked { what: what.into(), call: None, times: None, may_hide: false }
    }

    pub(crate) fn hiding(what: impl Into<String>) -> Unchecked {
        Unchecked { may_hide: true, ..Unchecked::new(what) }
    }
}

/// A number and a noun that agrees with it.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Finding {
    pub(crate) fn new(
        kind: FindingKind,
        call: u64,
        function: &str,
        field: &str,
        [recorded, replayed]: [String; 2],
    ) -> Finding {
        Finding {
            call,
            thread: 0,
            function: function.to_owned(),
            kind,
            field: field.to_owned(),
            recorded,
            replayed,
            kernel: None,
            certain: true,
            context: Vec::new(),
            blame: None,
            destroyed: None,
            leak: None,
            outputs: String::new(),
        }
    }

    /// Whether it is in the bytes that came back from the device.
    pub(crate) fn is_data(&self) -> bool {
        self.kind == FindingKind::Value && self.field == READ_BACK
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.context.first().unwrap_or(&self.function);
        match self.function.as_str() {
            EXIT => writeln!(f, "at exit")?,
            _ => writeln!(f, "call {}, thread {}: {}", self.call, self.thread, printable(line))?,
        }
        if let Some(kernel) = &self.kernel {
            writeln!(f, "  kernel: {}", printable(kernel))?;
        }
        writeln!(f, "  {}", self.kind.label(&self.field))?;
        let reference = if self.kind.is_footprint() { "control: " } else { "recorded:" };
        writeln!(f, "    {reference} {}", printable(&self.recorded))?;
        writeln!(f, "    replayed: {}", printable(&self.replayed))?;
        for line in self.destroyed.iter().chain(self.context.iter().skip(1)) {
            writeln!(f, "  {}", printable(line))?;
        }
        match self.blame {
            Some(Blame::Control) => {
                writeln!(f, "  no upgrade is to blame: the tape's own release does this too")?;
            }
            Some(Blame::Chance) => {
                writeln!(f, "  no release is to blame: this varies from run to run")?
            }
            Some(Blame::Release) | None => {}
        }
        if !self.certain
            && self.blame.is_none()
            && self.destroyed.is_none()
            && self.kind != FindingKind::Exit
        {
            writeln!(f, "  this may come of something unsupported")?;
        }
        Ok(())
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("unsupported: ")?;
        match (self.call, &self.function) {
            (Some(call), Some(function)) => write!(f, "call {call}, {}: ", printable(function))?,
            (Some(call), None) => write!(f, "call {call}: ")?,
            (None, _) => {}
        }
        printable(&self.reason).fmt(f)
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not checked: {}", printable(&self.what))?;
        match self.call.zip(self.times) {
            Some((call, 1)) => write!(f, " (call {call})"),
            Some((call, times)) => write!(f, " ({times}, from call {call})"),
            None => Ok(()),
        }
    }
}
