//! A case's second process, and the pipe between the two.

use std::io::{self, Read, Write};
use std::process::{Child, Stdio};

use bytemuck::Pod;

use crate::harness::child::{finish, second_process};

/// The argument of the second process.
const SECOND: &str = "second";

/// One end of the connection between a case's two processes.
pub struct Pipe {
    from: Box<dyn Read>,
    to: Box<dyn Write>,
    /// In the first process, the second.
    second: Option<Child>,
}

impl Pipe {
    /// Sends a value to the other process.
    pub fn send<T: Pod>(&mut self, value: T) {
        let sent = self.to.write_all(bytemuck::bytes_of(&value)).and_then(|()| self.to.flush());
        sent.unwrap_or_else(|_| self.end());
    }

    /// Waits for a value from the other process.
    pub fn receive<T: Pod>(&mut self) -> T {
        let mut value = T::zeroed();
        self.from.read_exact(bytemuck::bytes_of_mut(&mut value)).unwrap_or_else(|_| self.end());
        value
    }

    /// Ends this process, since the other has ended early.
    fn end(&mut self) -> ! {
        self.wait();
        finish()
    }

    /// In the first process, waits for the second, and fails the case if that crashed.
    fn wait(&mut self) {
        if let Some(second) = &mut self.second {
            let status = second.wait().expect("the process is a child");
            check!(status.success(), "the second process ends well; it ends with {status}");
        }
    }
}

/// Plays the part that this process's argument names.
pub(super) fn play(argument: &str, first: fn(&mut Pipe), second: fn(&mut Pipe)) {
    if argument == SECOND {
        let (from, to) = (Box::new(io::stdin()), Box::new(io::stdout()));
        return second(&mut Pipe { from, to, second: None });
    }
    let mut command = second_process(SECOND).expect("this program can be found");
    let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut process = process.expect("this program can be started");
    let (from, to) = process.stdout.take().zip(process.stdin.take()).expect("both are piped");
    let mut pipe = Pipe { from: Box::new(from), to: Box::new(to), second: Some(process) };
    first(&mut pipe);
    pipe.wait();
}
