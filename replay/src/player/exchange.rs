//! Passes the handles that one call exports to the call that imports them, in any process of a replay.
//!
//! Each handle has a file in a shared folder, named after what the tapes know it by. The file holds an
//! IPC handle's bytes, or is a socket that hands out a descriptor.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{ptr, slice, thread};

use hiptape_api::model::{Field, Property, Type};
use hiptape_protocol::descriptors::Descriptor;
use hiptape_trace::{Call, Fields, Tape, Value};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use twox_hash::XxHash3_128;

use super::invocation::Invocation;

const NO_EXPORT: &str =
    "no replayed call exported its handle; keep the tapes of all its processes in one folder";

pub(super) struct Exchange {
    folder: File,
    /// Those of the tape's calls that are still to come.
    descriptors: Vec<Descriptor>,
}

impl Exchange {
    pub(super) fn new(folder: &Path, tape: &Tape) -> io::Result<Exchange> {
        let descriptors = tape.facts(Descriptor::FACT).filter_map(Descriptor::parse).collect();
        Ok(Exchange { folder: File::open(folder)?, descriptors })
    }

    /// Offers the handle that a successful call has exported, if it has.
    pub(super) fn export(&mut self, call: &Call, invocation: &Invocation) -> io::Result<()> {
        let Some(field) = handle_field(invocation, Property::ExportsHandle) else { return Ok(()) };
        let place = place_of(field, invocation);
        if let Some(recorded) = handle_bytes(&call.outputs, field) {
            // SAFETY: the call has just written a handle of this size there.
            let replayed = unsafe { slice::from_raw_parts(place, recorded.len()) };
            return fs::write(self.path(recorded), replayed);
        }
        let Some(descriptor) = self.next_descriptor(call, field) else { return Ok(()) };
        let path = self.path(descriptor.file.as_bytes());
        // SAFETY: the call has just written an open descriptor there.
        let exported = unsafe { BorrowedFd::borrow_raw(place.cast::<i32>().read_unaligned()) };
        // The tape's system may have given a closed file's inode to this one.
        if path.exists() {
            fs::remove_file(&path)?;
        }
        serve(UnixListener::bind(path)?, exported.try_clone_to_owned()?)
    }

    /// Puts the replay's handle in place of the recorded one, if the call imports one.
    pub(super) fn import(
        &mut self,
        call: &Call,
        invocation: &mut Invocation,
    ) -> Result<(), String> {
        let Some(field) = handle_field(invocation, Property::ImportsHandle) else { return Ok(()) };
        let place = place_of(field, invocation);
        let replayed = match handle_bytes(&call.args, field) {
            Some(recorded) => fs::read(self.path(recorded)).ok(),
            None => self.receive(call, field, invocation),
        };
        match replayed {
            // SAFETY: the call's storage has the recorded handle there, which is of the same size.
            Some(bytes) => unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), place, bytes.len()) },
            // Such a call was given nonsense, or its own process's handle.
            None if call.failed() => {}
            None => return Err(NO_EXPORT.to_owned()),
        }
        Ok(())
    }

    /// The argument that passes the replay's descriptor as the recorded one was passed.
    fn receive(
        &mut self,
        call: &Call,
        field: &Field,
        invocation: &mut Invocation,
    ) -> Option<Vec<u8>> {
        let descriptor = self.next_descriptor(call, field)?;
        let socket = UnixStream::connect(self.path(descriptor.file.as_bytes())).ok()?;
        let number = receive_descriptor(&socket)?.into_raw_fd();
        let argument = match Descriptor::is_by_value(descriptor.argument) {
            true => number as u64,
            false => invocation.storage.hold(&number.to_ne_bytes()),
        };
        Some(argument.to_ne_bytes().into())
    }

    fn next_descriptor(&mut self, call: &Call, field: &Field) -> Option<Descriptor> {
        let (Value::Token(argument) | Value::Out { address: argument, .. }) =
            call.args.get(field.name)?
        else {
            return None;
        };
        let found = self.descriptors.iter().position(|it| it.argument == *argument);
        found.filter(|_| call.succeeded()).map(|index| self.descriptors.remove(index))
    }

    /// The file of a handle. A socket's path must be short, so it goes through the folder's descriptor.
    fn path(&self, identity: &[u8]) -> PathBuf {
        let (folder, name) = (self.folder.as_raw_fd(), XxHash3_128::oneshot(identity));
        format!("/proc/self/fd/{folder}/{name:032x}").into()
    }
}

fn handle_field(invocation: &Invocation, role: Property) -> Option<&'static Field> {
    invocation.function.has(role).then(|| invocation.function.shared_handle()).flatten()
}

/// The address of a parameter's handle: in the frame, or where the parameter points.
fn place_of(field: &Field, invocation: &Invocation) -> *mut u8 {
    let parameter = (invocation.frame + field.offset as u64) as *mut u8;
    match field.ty {
        // SAFETY: the frame holds a pointer there.
        Type::Pointer { .. } => unsafe { parameter.cast::<*mut u8>().read_unaligned() },
        _ => parameter,
    }
}

/// The recorded bytes of an IPC handle, which is a struct of one array.
fn handle_bytes<'a>(values: &'a Fields, field: &Field) -> Option<&'a [u8]> {
    let Value::Struct(members) = values.get(field.name)? else { return None };
    let size = match field.ty {
        Type::Pointer { to, .. } => to.size(),
        by_value => by_value.size(),
    };
    match &members.iter().next()?.value {
        Value::Bytes(bytes) if bytes.len() == size => Some(bytes),
        _ => None,
    }
}

/// Hands a descriptor to all who connect, for as long as the process lives.
fn serve(listener: UnixListener, descriptor: OwnedFd) -> io::Result<()> {
    let send = move |socket: UnixStream| {
        let (mut room, descriptors) = (room(), [descriptor.as_fd()]);
        let mut message = SendAncillaryBuffer::new(&mut room);
        message.push(SendAncillaryMessage::ScmRights(&descriptors));
        // A receiver that gets nothing reports that.
        _ = sendmsg(socket, &[IoSlice::new(&[0])], &mut message, SendFlags::NOSIGNAL);
    };
    thread::Builder::new().spawn(move || listener.incoming().flatten().for_each(send)).map(drop)
}

fn receive_descriptor(socket: &UnixStream) -> Option<OwnedFd> {
    let mut room = room();
    let mut message = RecvAncillaryBuffer::new(&mut room);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut message, RecvFlags::empty()).ok()?;
    let RecvAncillaryMessage::ScmRights(mut descriptors) = message.drain().next()? else {
        return None;
    };
    descriptors.next()
}

fn room() -> [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(1))] {
    [MaybeUninit::uninit(); _]
}
