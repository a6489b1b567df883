//! Finds and kills everything that one child started.
//!
//! Children stay in our process group, so that they can use the terminal. A process therefore
//! counts as the child's if it descends from it, or, being orphaned, still has its mark.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::process::{self, Child, Command};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use super::signals;

const MARK: &str = "HIPTAPE_LAUNCH";

pub(super) struct Tree {
    /// The entry in the environment that only this child and its descendants have.
    mark: String,
}

impl Tree {
    pub(super) fn mark(command: &mut Command) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let launch = LAUNCHES.fetch_add(1, Ordering::Relaxed);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let id = format!("{}-{launch}-{now}", process::id());
        command.env(MARK, &id);
        Self { mark: format!("{MARK}={id}") }
    }

    /// Stops the processes until no new one appears, so that none can fork away, then kills them.
    ///
    /// `root` is the child, unless it has been reaped and its id may be another's.
    pub(super) fn kill(&self, root: Option<&Child>) {
        let mut stopped = HashSet::new();
        loop {
            let known = stopped.len();
            for process in self.members(root) {
                if stopped.insert(process) {
                    signals::send(process, libc::SIGSTOP);
                }
            }
            if stopped.len() == known {
                break;
            }
        }
        stopped.into_iter().for_each(|process| signals::send(process, libc::SIGKILL));
    }

    fn members(&self, root: Option<&Child>) -> Vec<i32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut members = Vec::from_iter(root.map(|child| child.id() as i32));
        let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
        for process in processes {
            if self.is_marked(process) {
                members.push(process);
            } else if let Some(parent) = parent_of(process) {
                children.entry(parent).or_default().push(process);
            }
        }
        let mut next = 0;
        while let Some(member) = members.get(next) {
            members.extend(children.remove(member).unwrap_or_default());
            next += 1;
        }
        members
    }

    fn is_marked(&self, process: i32) -> bool {
        let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == self.mark.as_bytes())
    }
}

fn parent_of(process: i32) -> Option<i32> {
    // The line is `PID (NAME) STATE PARENT ...`, and the name may hold anything.
    let line = fs::read(format!("/proc/{process}/stat")).ok()?;
    String::from_utf8_lossy(&line).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
