//! What a shell user expects of any command.

use std::io;
use std::process::Command;

use crate::support::{Run, hiptape};

#[test]
fn every_verb_has_examples_in_its_help() {
    let help = hiptape(["--help"]).ran().exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let verbs = listed.map_while(|line| line.split_whitespace().next());
    let verbs: Vec<_> = verbs.filter(|verb| *verb != "help").collect();
    assert!(verbs.contains(&"run"), "{help}");
    for verb in verbs {
        assert!(hiptape([verb, "--help"]).ran().exits(0).stdout.contains("Example"), "{verb}");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    hiptape(["recrod"]).ran().exits(2).says("recrod");
    hiptape(["run"]).ran().exits(2).says("PROGRAM");
    hiptape(["run", "--sim-gpus", "99", "true"]).ran().exits(2).says("99");
}

#[test]
fn a_closed_pipe_is_no_error_message() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    assert_eq!(hiptape(["runtime", "list"]).stdout(writer).ran().stderr, "");
}

#[test]
fn bash_completes_verbs() {
    let script = r#"source <("$0" completions bash)
        COMP_WORDS=(hiptape doc) COMP_CWORD=1; _hiptape hiptape doc hiptape; echo "${COMPREPLY[@]}""#;
    let ran = Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_hiptape")]).ran();
    assert_eq!(ran.exits(0).stdout, "doctor\n");
}

#[test]
fn logs_go_to_stderr_on_request() {
    let mut run = hiptape(["run", "--device", "sim", "--runtime", "6.4.3", "true"]);
    assert_eq!(run.env("HIPTAPE_LOG", "debug").ran().exits(0).says("LD_LIBRARY_PATH").stdout, "");
}
