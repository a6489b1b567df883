//! A web server on the loopback address, which serves a folder and misbehaves on request.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

#[derive(Default)]
pub(super) struct State {
    /// Each request's path, and the offset from which it asked.
    pub(super) requests: Vec<(String, usize)>,
    /// How many more bytes of files are sent before connections break.
    pub(super) budget: Option<usize>,
    /// How many bytes one answer carries before its connection breaks.
    pub(super) per_answer: Option<usize>,
    pub(super) ignores_ranges: bool,
}

pub(super) struct Server {
    pub(super) url: String,
    pub(super) state: Arc<Mutex<State>>,
}

impl Server {
    /// It runs until the tests end.
    pub(super) fn of(folder: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let (folder, shared): (PathBuf, _) = (folder.into(), state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // A client that hangs up is no concern of the server's.
                let _ = answer(client, &folder, &shared);
            }
        });
        Self { url, state }
    }

    /// The offsets from which files were asked for since the last call.
    pub(super) fn offsets(&self) -> Vec<usize> {
        self.state.lock().unwrap().requests.drain(..).map(|(_, offset)| offset).collect()
    }
}

fn answer(mut client: TcpStream, folder: &Path, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let offset = head.iter().find_map(|line| {
        line.to_lowercase().strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
    });
    let mut state = state.lock().unwrap();
    state.requests.push((path.to_owned(), offset.unwrap_or(0)));
    let mut send = |status: &str, length: usize, body: &[u8]| {
        write!(
            client,
            "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        )?;
        client.write_all(body)
    };
    let Ok(file) = fs::read(folder.join(&path[1..])) else { return send("404 Not Found", 0, &[]) };
    let size = file.len();
    let (status, rest) = match offset.filter(|_| !state.ignores_ranges) {
        Some(offset) if offset >= size => {
            (format!("416 No\r\nContent-Range: bytes */{size}"), &[][..])
        }
        Some(offset) => (
            format!("206 Part\r\nContent-Range: bytes {offset}-{}/{size}", size - 1),
            &file[offset..],
        ),
        None => ("200 OK".to_owned(), &file[..]),
    };
    let sent = [state.budget, state.per_answer].into_iter().flatten().fold(rest.len(), usize::min);
    state.budget = state.budget.map(|budget| budget - sent);
    send(&status, rest.len(), &rest[..sent])
}
