//! Finds the loops in one thread's lines as they come, holding only the latest.
//!
//! Each line has a *shape*, which is the same in every round of a loop. Whenever the latest shapes
//! repeat those before them, they become a loop, which has a shape of its own: so loops nest.

use std::fmt::Write;

use twox_hash::XxHash3_64;

/// The most lines and inner loops in the body of a loop.
const MAX_BODY: usize = 512;
/// Lines are written once this many wait.
const MAX_WAITING: usize = 4 * MAX_BODY;
/// A loop is folded only if that hides this many calls, so that short programs read as they are.
const MIN_HIDDEN: u64 = 8;

/// A line or a loop.
struct Node {
    shape: u64,
    /// A hash of the text of all the calls that it stands for.
    digest: u64,
    calls: u64,
    content: Content,
}

enum Content {
    Line(String),
    Loop(Loop),
}

struct Loop {
    /// The first round.
    body: Vec<Node>,
    body_shape: u64,
    rounds: u64,
    /// Whether a later round has other text than the first.
    varies: bool,
}

#[derive(Default)]
pub(super) struct Loops {
    waiting: Vec<Node>,
}

impl Loops {
    /// Takes the next line. What can no longer be part of a loop goes to `text`.
    pub(super) fn push(&mut self, shape: u64, line: String, text: &mut String) {
        let digest = XxHash3_64::oneshot(line.as_bytes());
        self.waiting.push(Node { shape, digest, calls: 1, content: Content::Line(line) });
        while self.add_round() || self.start_loop() {}
        if self.waiting.len() > MAX_WAITING {
            self.waiting.drain(..MAX_WAITING / 2).for_each(|node| node.write(0, text));
        }
    }

    /// Writes all that waits.
    pub(super) fn flush(&mut self, text: &mut String) {
        self.waiting.drain(..).for_each(|node| node.write(0, text));
    }

    /// Joins the latest nodes to the loop before them, if they are another round of it.
    fn add_round(&mut self) -> bool {
        let nodes = &self.waiting;
        let found = (1..nodes.len()).rev().take(MAX_BODY).find(|&start| {
            matches!(&nodes[start - 1].content, Content::Loop(it) if alike(&it.body, &nodes[start..]))
        });
        let Some(start) = found else { return false };
        let (earlier, round) = self.waiting.split_at_mut(start);
        earlier[start - 1].absorb(round);
        self.waiting.truncate(start);
        true
    }

    /// Makes a loop of the latest nodes, if they are enough rounds of one.
    fn start_loop(&mut self) -> bool {
        let nodes = &self.waiting;
        let last = nodes.len() - 1;
        let found = (1..=MAX_BODY.min(nodes.len() / 2)).find_map(|length| {
            if nodes[last - length].shape != nodes[last].shape {
                return None;
            }
            let body = &nodes[nodes.len() - length..];
            let repeats = nodes.rchunks(length).skip(1).take_while(|it| alike(it, body)).count();
            let hides_enough = || repeats as u64 * calls(body) >= MIN_HIDDEN;
            (repeats > 0 && hides_enough()).then_some((length, repeats))
        });
        let Some((length, repeats)) = found else { return false };
        let mut body = self.waiting.split_off(last + 1 - (repeats + 1) * length);
        let others = body.split_off(length);
        let mut node = Node::looping(body);
        others.chunks(length).for_each(|round| node.absorb(round));
        self.waiting.push(node);
        true
    }
}

impl Node {
    fn looping(body: Vec<Node>) -> Node {
        let body_shape = body.iter().fold(0, |shape, node| combine(shape, node.shape));
        Node {
            shape: body_shape,
            digest: body.iter().fold(0, |digest, node| combine(digest, node.digest)),
            calls: calls(&body),
            content: Content::Loop(Loop { body, body_shape, rounds: 1, varies: false }),
        }
    }

    /// Counts another round of this loop.
    fn absorb(&mut self, round: &[Node]) {
        let Content::Loop(this) = &mut self.content else { return };
        this.rounds += 1;
        this.varies |= this.body.iter().zip(round).any(|(first, node)| first.digest != node.digest);
        self.shape = combine(this.body_shape, this.rounds);
        self.digest = round.iter().fold(self.digest, |digest, node| combine(digest, node.digest));
        self.calls += calls(round);
    }

    fn write(&self, depth: usize, text: &mut String) {
        text.extend(std::iter::repeat_n("  ", depth));
        match &self.content {
            Content::Line(line) => text.extend([line, "\n"]),
            Content::Loop(Loop { body, rounds, varies, .. }) => {
                let written = match varies {
                    true => {
                        writeln!(text, "# {rounds} rounds like this, hash {:016x}:", self.digest)
                    }
                    false => writeln!(text, "# {rounds} times:"),
                };
                written.expect("a string has room");
                body.iter().for_each(|node| node.write(depth + 1, text));
            }
        }
    }
}

fn alike(left: &[Node], right: &[Node]) -> bool {
    left.len() == right.len() && left.iter().zip(right).rev().all(|(a, b)| a.shape == b.shape)
}

fn calls(nodes: &[Node]) -> u64 {
    nodes.iter().map(|node| node.calls).sum()
}

fn combine(hash: u64, next: u64) -> u64 {
    XxHash3_64::oneshot([hash, next].map(u64::to_le_bytes).as_flattened())
}
