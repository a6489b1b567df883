//! The bincode records: the header, notes and definitions. All are flat, and read under a limit.

use bincode::{Decode, Encode};
use hiptape_api::model::{Life, Nature, Role};

use super::{MAX_RECORD, Malformed};
use crate::{DataMode, Ending, Header, Membership, Note};

/// The most bytes that are kept of a note's text, and of a command line.
const MAX_FACT: usize = 64 << 10;

pub(crate) fn encode(record: &impl Encode) -> Vec<u8> {
    bincode::encode_to_vec(record, bincode::config::standard()).expect("a vector has room")
}

/// Parses a record. Bytes after it are ignored, so that a record can grow at its end.
pub(crate) fn decode<T: Decode<()>>(body: &[u8]) -> Result<T, Malformed> {
    let config = bincode::config::standard().with_limit::<MAX_RECORD>();
    match bincode::decode_from_slice(body, config) {
        Ok((record, _)) => Ok(record),
        Err(bincode::error::DecodeError::LimitExceeded) => {
            Err(Malformed("its record is over the limit of 4 MiB"))
        }
        Err(_) => Err(Malformed("its record cannot be parsed")),
    }
}

/// A named text. A header is a list of these and a note is one, so both can gain new names.
#[derive(Debug, Encode, Decode)]
pub(crate) struct Fact {
    name: String,
    value: String,
}

impl Fact {
    fn new(name: &str, value: impl ToString) -> Fact {
        let mut value = value.to_string();
        value.truncate(value.floor_char_boundary(MAX_FACT));
        Fact { name: name.into(), value }
    }

    pub(crate) fn from_note(note: &Note) -> Fact {
        match note {
            Note::Architecture(name) => Fact::new("architecture", name),
            Note::Unrecorded(name) => Fact::new("unrecorded", name),
            Note::RecorderFailure(text) => Fact::new("recorder_failure", text),
            Note::Gap(text) => Fact::new("gap", text),
            Note::Ended(Ending::Exited(status)) => Fact::new("exited", status),
            Note::Ended(Ending::Signalled(signal)) => Fact::new("signalled", signal),
            Note::Ended(Ending::TimedOut) => Fact::new("timed_out", ""),
            Note::Fact { name, value } => Fact::new(name, value),
        }
    }

    pub(crate) fn into_note(self) -> Note {
        let Fact { name, value } = self;
        match (name.as_str(), value.parse()) {
            ("architecture", _) => Note::Architecture(value),
            ("unrecorded", _) => Note::Unrecorded(value),
            ("recorder_failure", _) => Note::RecorderFailure(value),
            ("gap", _) => Note::Gap(value),
            ("exited", Ok(status)) => Note::Ended(Ending::Exited(status)),
            ("signalled", Ok(signal)) => Note::Ended(Ending::Signalled(signal)),
            ("timed_out", _) => Note::Ended(Ending::TimedOut),
            _ => Note::Fact { name, value },
        }
    }
}

/// How a tape's ticks relate to time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) ticks_per_second: u64,
    /// Tick 0, in nanoseconds since 1970.
    pub(crate) started: u64,
    /// Names the machine's boot, and with it the two clocks below. Empty if it is not known.
    pub(crate) boot_id: String,
    /// Tick 0, in nanoseconds of `CLOCK_BOOTTIME`.
    pub(crate) boot_time: u64,
    /// Tick 0, in ticks of the time-stamp counter, if that is the tape's clock.
    pub(crate) counter: Option<u64>,
    /// The ticks a second over the whole recording. The writer's own figure is a quick estimate.
    pub(crate) measured_rate: Option<u64>,
}

impl Timing {
    /// The fact in which a launcher adds that.
    pub(crate) const MEASURED_RATE: &str = "measured_ticks_per_second";
}

/// All that a tape's first frame holds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heading {
    pub(crate) header: Header,
    pub(crate) timing: Timing,
    pub(crate) membership: Membership,
}

impl Heading {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let Heading { header, timing, membership } = self;
        let mut facts = vec![
            Fact::new("hiptape", env!("CARGO_PKG_VERSION")),
            Fact::new("ticks_per_second", timing.ticks_per_second),
            Fact::new("started", timing.started),
            Fact::new("boot_id", &timing.boot_id),
            Fact::new("boot_time", timing.boot_time),
            Fact::new("hip_major", header.hip_major),
            Fact::new("data", if header.data == DataMode::Full { "full" } else { "hashes" }),
            Fact::new("pid", header.pid),
            Fact::new("parent_pid", header.parent_pid),
            Fact::new("library_path", &header.library.path),
            Fact::new("library_build_id", &header.library.build_id),
            Fact::new("library_version", &header.library.version),
        ];
        facts.extend(timing.counter.map(|ticks| Fact::new("counter", ticks)));
        facts.extend(timing.measured_rate.map(|rate| Fact::new(Timing::MEASURED_RATE, rate)));
        facts.extend(membership.recording.as_ref().map(|id| Fact::new("recording", id)));
        facts.extend(membership.job.as_ref().map(|id| Fact::new("job", id)));
        facts.extend(membership.rank.map(|rank| Fact::new("rank", rank)));
        let mut used = 0;
        let fitting = header.command.iter().take_while(|argument| {
            used += argument.len() + size_of::<Fact>();
            used <= MAX_FACT
        });
        facts.extend(fitting.map(|argument| Fact::new("argument", argument)));
        encode(&facts)
    }

    pub(crate) fn from_facts(facts: Vec<Fact>) -> Result<Heading, Malformed> {
        fn number<T: std::str::FromStr>(text: &str) -> Result<T, Malformed> {
            text.parse().map_err(|_| Malformed("a number in it cannot be parsed"))
        }
        let mut heading = Heading::default();
        let Heading { header, timing, membership } = &mut heading;
        for Fact { name, value } in facts {
            match name.as_str() {
                "ticks_per_second" => timing.ticks_per_second = number(&value)?,
                "started" => timing.started = number(&value)?,
                "boot_id" => timing.boot_id = value,
                "boot_time" => timing.boot_time = number(&value)?,
                "counter" => timing.counter = Some(number(&value)?),
                Timing::MEASURED_RATE => timing.measured_rate = Some(number(&value)?),
                "recording" => membership.recording = Some(value),
                "job" => membership.job = Some(value),
                "rank" => membership.rank = Some(number(&value)?),
                "hip_major" => header.hip_major = number(&value)?,
                "data" if value == "hashes" => header.data = DataMode::Hashes,
                "pid" => header.pid = number(&value)?,
                "parent_pid" => header.parent_pid = number(&value)?,
                "library_path" => header.library.path = value,
                "library_build_id" => header.library.build_id = value,
                "library_version" => header.library.version = value,
                "argument" => header.command.push(value),
                _ => {}
            }
        }
        Ok(heading)
    }
}

/// A function, with those of its types that the tape has not defined yet.
#[derive(Debug, Encode, Decode)]
pub(crate) struct Definitions {
    /// Each type with its number. A type refers only to types that come before it on the tape.
    pub(crate) types: Vec<(u32, TypeRecord)>,
    pub(crate) number: u32,
    pub(crate) name: String,
    pub(crate) parameters: Vec<FieldRecord>,
    pub(crate) result: FieldRecord,
    /// Whether it makes a handle or an allocation, and so is ordered by its return.
    pub(crate) creates: bool,
}

/// A parameter, a result or a struct member.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub(crate) struct FieldRecord {
    pub(crate) name: String,
    pub(crate) ty: u32,
    pub(crate) nature: String,
    /// Whether a byte before its value says if it is there.
    pub(crate) optional: bool,
}

/// A type. The order of the variants is part of the format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub(crate) enum TypeRecord {
    Void,
    Int { signed: bool, role: String },
    F32,
    F64,
    Enum { bytes: u8, names: Vec<(String, i64)> },
    Flags { bytes: u8, names: Vec<(String, i64)> },
    Handle { kind: String, life: String },
    Address,
    Token,
    Callback,
    Text,
    Bytes,
    Array { of: u32 },
    Struct { fields: Vec<FieldRecord> },
    Pointer { to: u32, many: bool },
    Buffer,
    Image,
    Arguments,
}

/// A small enum of the model, which a tape spells out.
pub(crate) trait Spelled: Copy + PartialEq + 'static {
    /// Each value with its spelling. The first stands in for spellings that this build lacks.
    const SPELLINGS: &[(Self, &str)];

    fn spelling(self) -> &'static str {
        Self::SPELLINGS.iter().find(|(value, _)| *value == self).unwrap_or(&Self::SPELLINGS[0]).1
    }

    fn from_spelling(text: &str) -> Self {
        Self::SPELLINGS.iter().find(|(_, known)| *known == text).unwrap_or(&Self::SPELLINGS[0]).0
    }
}

impl Spelled for Nature {
    const SPELLINGS: &[(Self, &str)] = &[
        (Nature::Exact, "exact"),
        (Nature::Fact, "fact"),
        (Nature::Time, "time"),
        (Nature::File, "file"),
        (Nature::Version, "version"),
        (Nature::Volatile, "volatile"),
    ];
}

impl Spelled for Role {
    const SPELLINGS: &[(Self, &str)] = &[
        (Role::Plain, "plain"),
        (Role::Size, "size"),
        (Role::Count, "count"),
        (Role::Pitch, "pitch"),
        (Role::Device, "device"),
    ];
}

impl Spelled for Life {
    const SPELLINGS: &[(Self, &str)] = &[
        (Life::Use, "use"),
        (Life::Create, "create"),
        (Life::Adopt, "adopt"),
        (Life::Destroy, "destroy"),
    ];
}
