//! The tape holds all that a replay needs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hiptape_codeobj::{Format, Image};
use hiptape_record::DataMode;
use hiptape_runtimes::Runtime;
use hiptape_trace::{AttachmentKind, Call, KernelArgument, Value};

use crate::support::{Run, assert_success, build, case, launch, newest, record, release};

/// Each attachment as `call kind bytes`, with `<- call` if an earlier call asked for it.
fn attachments(run: &Run) -> Vec<String> {
    let calls: Vec<Call> = run.tape().calls().collect();
    let mut lines = Vec::new();
    for call in &calls {
        // What samples hold depends on timing.
        for attachment in call.attachments.iter().filter(|it| it.sample.is_none()) {
            let bytes = run.tape().bytes(&attachment.payload).unwrap();
            let text = if bytes.iter().all(u8::is_ascii_graphic) {
                str::from_utf8(&bytes).unwrap()
            } else {
                "?"
            };
            let origin = calls.iter().find(|earlier| Some(earlier.id) == attachment.origin);
            let origin =
                origin.map(|earlier| format!(" <- {}", earlier.function)).unwrap_or_default();
            lines.push(format!("{} {} {text}{origin}", call.function, attachment.kind.name()));
        }
    }
    lines
}

#[track_caller]
fn assert_attachments(name: &str, expected: &[&str]) {
    for runtime in [release("5.7.1"), newest()] {
        assert_eq!(
            attachments(&record(case(&runtime, "data.hip", name))),
            expected,
            "on {runtime}"
        );
    }
}

fn arguments<'a>(launch: &'a Call, parameter: &str) -> &'a [KernelArgument] {
    let Some(Value::Arguments(arguments)) = launch.args.get(parameter) else {
        panic!("{launch:?}")
    };
    arguments
}

fn bytes(argument: &KernelArgument) -> Option<&[u8]> {
    argument.value.as_ref().unwrap().inline()
}

fn fat_binary(run: &Run) -> Option<Vec<u8>> {
    let registration = &run.calls("__hipRegisterFatBinary")[0];
    let Some(Value::Image(image)) = registration.args.get("data") else {
        panic!("{registration:?}")
    };
    run.tape().bytes(image).ok()
}

fn record_launches(runtime: &Runtime, flags: &[&str]) -> Run {
    let run = record(launch(runtime, build("data.hip", runtime, flags)).arg("launch"));
    let device =
        run.calls("hipMalloc")[0].outputs.get("ptr").unwrap().bits().unwrap().to_le_bytes();
    let launches = run.calls("hipLaunchKernel");
    let ([text, by], [pair]) = (arguments(&launches[0], "args"), arguments(&launches[1], "args"))
    else {
        panic!("{launches:?}")
    };
    assert_eq!((bytes(text), text.layout.pointer), (Some(&device[..]), true));
    assert_eq!((bytes(by), by.layout.offset), (Some(&[1][..]), 8));
    assert_eq!((bytes(pair).unwrap()[0], &bytes(pair).unwrap()[8..]), (2, &device[..]));
    assert_eq!(attachments(&run), ["hipMemcpy upload abcd", "hipMemcpy read_back defg"]);
    run
}

#[test]
fn a_launch_has_its_code_and_its_arguments() {
    let run = record_launches(&newest(), &[]);
    assert_eq!(Image::parse(&fat_binary(&run).unwrap()).unwrap().format(), Format::Bundle);
    assert_eq!(fs::metadata(run.tape().path()).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn compressed_code_is_read_from_memory_and_from_a_file() {
    let runtime = newest();
    let code = fat_binary(&record_launches(&runtime, &["--offload-compress"])).unwrap();
    assert_eq!(Image::parse(&code).unwrap().format(), Format::CompressedBundle);

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &code).unwrap();
    let run = record(case(&runtime, "data.hip", "module").arg(file.path()));
    let attached = &run.calls("hipModuleLoad")[0].attachments[0];
    assert_eq!(
        (attached.kind, run.tape().bytes(&attached.payload).unwrap()),
        (AttachmentKind::Code, code)
    );
    assert_eq!(
        bytes(&arguments(&run.calls("hipModuleLaunchKernel")[0], "extra")[1]),
        Some(&[7][..])
    );
}

#[test]
fn copies_hold_their_rows_and_nothing_else() {
    assert_attachments(
        "shapes",
        &[
            "hipMemcpy upload ----",
            "hipMemcpy2D upload abcdef",
            "hipMemcpy3D upload abcdefgh",
            "hipMemcpy3D read_back abcdefgh",
            "hipMemcpyToSymbol upload wxyz",
            "hipMemcpyFromSymbol read_back xy",
        ],
    );
}

#[test]
fn an_asynchronous_copy_is_read_when_the_program_has_waited_for_it() {
    assert_attachments(
        "waits",
        &[
            "hipMemcpy upload abcdefgh",
            "hipEventSynchronize read_back ab <- hipMemcpyAsync",
            "hipStreamQuery read_back ef <- hipMemcpyAsync",
            "hipDeviceSynchronize read_back cd <- hipMemcpyAsync",
        ],
    );
}

#[test]
fn a_graph_is_read_at_each_launch() {
    assert_attachments(
        "graphs",
        &[
            "hipMemcpy upload ....",
            "hipGraphLaunch upload aaaa <- hipMemcpyAsync",
            "hipStreamSynchronize read_back bbbb <- hipMemcpyAsync",
            "hipGraphLaunch upload xxxx <- hipMemcpyAsync",
            "hipStreamSynchronize read_back yyyy <- hipMemcpyAsync",
            "hipGraphLaunch upload 12 <- hipGraphAddMemcpyNode1D",
            "hipGraphLaunch upload 34 <- hipGraphExecMemcpyNodeSetParams1D",
        ],
    );
}

#[test]
fn shared_memory_is_read_only_where_a_kernel_can_reach_it_and_it_changed() {
    assert_attachments(
        "shared",
        &[
            "hipLaunchKernel host_write abcd",
            "hipDeviceSynchronize read_back cdef <- hipLaunchKernel",
            "hipLaunchKernel host_write Adef",
            "hipMemcpy upload ?",
            "hipLaunchKernel host_write mmmm",
            "hipDeviceSynchronize read_back nnnn <- hipLaunchKernel",
        ],
    );
}

#[test]
fn a_flag_that_releases_a_stream_is_the_hosts_write() {
    assert_attachments(
        "flag",
        &["hipStreamWaitValue32 host_write ----", "hipStreamSynchronize host_write ++++"],
    );
}

#[test]
fn a_managed_variable_is_tied_to_its_registration() {
    for runtime in [release("6.4.3"), newest()] {
        let lines = attachments(&record(case(&runtime, "managed.hip", "variable")));
        assert!(lines[0].ends_with("<- __hipRegisterManagedVar"), "{lines:?}");
        assert_eq!(
            lines[1..],
            ["hipLaunchKernel host_write p", "hipDeviceSynchronize read_back q <- hipLaunchKernel"]
        );
    }
}

#[test]
fn a_run_of_equal_calls_ends_when_an_argument_or_an_output_changes() {
    let run = record(case(&newest(), "data.hip", "runs").gpus(2));
    let launches = run.calls("hipLaunchKernel");
    let amounts = launches.iter().map(|launch| bytes(&arguments(launch, "args")[1]).unwrap()[0]);
    assert_eq!(Vec::from_iter(amounts), [[0; 6], [1; 6], [2; 6]].concat());
    let queries = run.calls("hipGetDevice");
    let devices = queries.iter().map(|call| call.outputs.get("deviceId").unwrap().bits().unwrap());
    assert!(devices.eq((0..80_000).map(|call| call / 20_000 % 2)));
}

#[test]
fn equal_payloads_are_stored_once() {
    let run = record(case(&newest(), "data.hip", "repeats"));
    assert_eq!(attachments(&run).len(), 8);
    assert!((1 << 20..2 << 20).contains(&run.tape().size()), "{}", run.tape().size());
}

#[test]
fn a_tape_of_hashes_holds_no_data_no_code_and_no_command_line() {
    let program = case(&newest(), "data.hip", "launch").arg("--password");
    let (full, hashed) = (record(program.clone()), Run::of(program, DataMode::Hashes));
    assert_success(&hashed.outcome);
    let payloads = |run: &Run| {
        Vec::from_iter(run.tape().calls().flat_map(|call| call.attachments).map(|it| it.payload))
    };
    assert_eq!(payloads(&hashed).len(), 2);
    for (kept, hash) in payloads(&full).iter().zip(payloads(&hashed)) {
        assert_eq!((kept.hash(), kept.is_stored(), hash.is_stored()), (hash.hash(), true, false));
    }
    assert_eq!(fat_binary(&hashed), None);
    assert_eq!(bytes(&arguments(&hashed.calls("hipLaunchKernel")[0], "args")[1]), None);
    assert_eq!([&full, &hashed].map(|run| run.tape().header().command.len()), [3, 1]);
}
