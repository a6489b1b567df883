//! A tape as a C++ program that needs nothing but HIP.

mod globals;
mod inputs;
mod outputs;
mod symptom;
mod syntax;

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::mem;

use anyhow::{Context, Result, bail, ensure};
use hiptape_api::model::{Effect, Function, Nature, Property, Type};
use hiptape_trace::{Call, Tape, Value, printable};

use self::globals::{Globals, Variable};
use self::outputs::Returned;
use self::symptom::Witness;
use crate::code::Loader;
use crate::recorded::{Handle, Survey, has_effect, may_keep_pointers, parameter};
use crate::symptom::Symptom;
use crate::{Kernels, support};

/// The most calls that are exported. Compilers take minutes over more.
const MAX_CALLS: u64 = 100_000;
/// The most bytes of source.
const MAX_BYTES: usize = 1 << 30;
const ADVICE: &str = "`hiptape reduce` makes a smaller tape";
/// A program of up to this many calls prints every result. A longer one prints its last.
const FEW_CALLS: u64 = 20;

/// Paragraphs that each start with `// NAME`. A program gets those whose name it uses.
const HELPERS: &str = include_str!("helpers.hpp");
const HEAD: &str = "\
// The HIP calls of a tape, exported by hiptape. It exits with 1 if a result is not the recorded one.
//
//   c++ -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include THIS.cpp -L/opt/rocm/lib -lamdhip64

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
";

/// The source of a program that makes a tape's calls, one at a time, and prints the last call's result
/// and any other that differs from the tape. That of a reduced tape also shows the leak, the wait or
/// the answer that the tape was reduced for. With [`Kernels::Stub`], the stubs are for `architecture`.
pub fn export_cpp(tape: &Tape, kernels: Kernels, architecture: &str) -> Result<String> {
    let (survey, kernels) = (Survey::of(tape), kernels.for_tape(tape));
    ensure!(survey.calls > 0, "the tape holds no calls");
    ensure!(survey.calls <= MAX_CALLS, "the tape has more than {MAX_CALLS} calls; {ADVICE}");
    let first_shown = if survey.calls <= FEW_CALLS { 0 } else { survey.calls - 1 };
    let mut globals = Globals::new(survey.host);
    let (mut body, mut prototypes, mut main_thread) = (String::new(), BTreeSet::new(), None);

    let witness = Witness::of(tape, survey.calls - 1);
    let mut is_waiting = false;
    for call in tape.calls() {
        let context =
            || format!("cannot export call {}, {}", call.index, printable(&call.function));
        let function = call.model(tape.abi()).context("the function is unknown");
        let function = function.with_context(context)?;
        if call.index == first_shown {
            body.push_str("  verbose = true;\n");
        }
        let is_last = call.index + 1 == survey.calls;
        let [before, after] =
            witness.as_ref().map(|it| it.around(&call, &mut globals)).unwrap_or_default();
        let mut statement = Statement {
            loader: Loader { tape, kernels, architecture },
            globals: &mut globals,
            call: &call,
            function,
            keeps_pointers: may_keep_pointers(function),
            symptom: witness.as_ref().filter(|_| is_last).map(|it| &it.symptom),
            lines: before,
            locals: HashMap::new(),
            returned: HashMap::new(),
            new_handles: Vec::new(),
        };
        // A polling loop's first "not ready" is enough to leave its mark on the last error.
        let was_waiting = mem::replace(&mut is_waiting, call.was_not_ready());
        if was_waiting && is_waiting && !is_last && has_effect!(function, Effect::Polls(_)) {
            continue;
        }
        statement.build(is_last).with_context(context)?;
        statement.lines.extend(after);
        let thread = call.id.thread;
        statement
            .write((*main_thread.get_or_insert(thread) != thread).then_some(thread), &mut body);
        prototypes.extend(syntax::prototype(function));
        ensure!(
            body.len() + globals.data.len() <= MAX_BYTES,
            "the source would pass 1 GiB; {ADVICE}"
        );
    }

    let is_used = |helper: &&str| {
        let name = helper.split(' ').nth(1).unwrap_or_default();
        name == "CHECK" || body.contains(name) || globals.declarations.contains(name)
    };
    let prototypes = Vec::from_iter(prototypes).join("\n");
    let main = format!("int main() {{\n{body}  return differs;\n}}");
    let helpers = HELPERS.split("\n\n").filter(is_used);
    let parts = [HEAD].into_iter().chain(helpers);
    let parts =
        parts.chain([&prototypes, &globals.data, &globals.declarations, &main].map(String::as_str));
    Ok(parts.filter(|part| !part.is_empty()).map(str::trim_end).collect::<Vec<_>>().join("\n\n")
        + "\n")
}

/// The lines of C++ for one call.
struct Statement<'a> {
    loader: Loader<'a>,
    globals: &'a mut Globals,
    call: &'a Call,
    function: &'static Function,
    /// Whether the call's variables must outlive it.
    keeps_pointers: bool,
    /// What the call is to show, if it is a reduced tape's last.
    symptom: Option<&'a Symptom>,
    lines: Vec<String>,
    /// How many local variables have each name.
    locals: HashMap<String, usize>,
    returned: HashMap<u64, Returned>,
    /// The handles that have these variables from the next call on.
    new_handles: Vec<(Handle, Variable)>,
}

impl Statement<'_> {
    fn build(&mut self, is_last: bool) -> Result<()> {
        let (call, function) = (self.call, self.function);
        self.globals.ledger.enter(call, function, |_| String::new());
        self.restore_host_memory()?;
        let is_poll = has_effect!(function, Effect::Polls(_));
        if support::is_passed_over(call, function) {
            return Ok(());
        }
        if let Some(reason) = function.refusal.filter(|_| !call.failed()) {
            bail!(reason);
        }
        ensure!(
            call.failed() || !function.has(Property::ImportsHandle),
            "it imports a shared handle, and a reproducer is one process"
        );

        let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
        for member in call.args.iter() {
            let field = parameter(call, function, function.params, &member.name);
            let field = field.context("a parameter is unknown")?;
            let argument = match self.destination(field, &member.value) {
                Some(variable) => format!("&{}", variable.name),
                None => {
                    let argument = self.argument(field, &member.value)?;
                    let output = call.outputs.iter().find(|output| output.name == member.name);
                    outputs.extend(output.map(|output| (field, argument.clone(), output)));
                    argument
                }
            };
            arguments.push(argument);
        }
        let mut made = format!("{}({})", syntax::callee(function), arguments.join(", "));
        if let Some(Symptom::Query(result)) = self.symptom {
            self.lines.push(format!("CHECK({made}, {});", syntax::string(result.as_bytes())));
            return Ok(());
        }
        if is_poll && call.succeeded() {
            made = format!("UNTIL_READY({made})");
        }
        let is_timing = is_poll && call.was_not_ready() && !is_last;
        let line = if is_timing { format!("(void){made}") } else { self.take_result(made) } + ";";
        self.lines.push(line);
        if function.has(Property::Compiles) {
            self.lines.extend(arguments.first().map(|program| format!("print_log({program});")));
        }
        for (field, argument, output) in outputs {
            self.output(field, &argument, output);
        }
        self.leave();
        self.check_read_backs()
    }

    /// The call, in an expression that keeps or checks its result.
    fn take_result(&mut self, made: String) -> String {
        let result = self.function.result;
        match (result.ty, self.call.result()) {
            (_, Some(Value::Enum { name, .. })) if self.function.has(Property::Compiler) => {
                let name = name.as_deref().unwrap_or_default();
                format!("CHECK_HIPRTC({made}, {})", syntax::string(name.as_bytes()))
            }
            (Type::Enum { .. }, None) => format!("CHECK({made}, \"it never returned\")"),
            (Type::Enum { .. }, Some(Value::Enum { name, .. })) => {
                let name = name.as_deref().unwrap_or("hipErrorUnknown");
                format!("CHECK({made}, {})", syntax::string(name.as_bytes()))
            }
            (_, Some(value)) if let Some((handle, _)) = Handle::of(value) => {
                format!("{} = {made}", self.keep_handle(handle, result.spelling).name)
            }
            (ty, Some(value)) if result.nature == Nature::Exact => {
                self.check(&made, result.spelling, ty, value).unwrap_or(made)
            }
            _ => made,
        }
    }

    /// A name for a new local variable.
    fn local(&mut self, hint: &str) -> String {
        let stem: String = hint.chars().take_while(|&it| it != '[').collect();
        let count = self.locals.entry(stem.clone()).or_default();
        *count += 1;
        if *count == 1 { stem } else { format!("{stem}{count}") }
    }

    fn write(self, thread: Option<u32>, body: &mut String) {
        let (open, close) = match thread {
            _ if self.lines.is_empty() => return,
            Some(number) => (format!("on_thread({number}, [] {{"), "});"),
            None if self.locals.is_empty() => {
                return self.lines.iter().for_each(|line| _ = writeln!(body, "  {line}"));
            }
            None => ("{".to_owned(), "}"),
        };
        _ = writeln!(body, "  {open}\n    {}\n  {close}", self.lines.join("\n    "));
    }
}
