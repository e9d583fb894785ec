//! Requests that are wrong get the driver's errors. This process is the model's caller.

use std::sync::mpsc::channel;

use super::*;
use crate::abi::{HEAP_BYTES, UserMemory};

const FAULT: Errno = Errno(libc::EFAULT);

fn client() -> Client {
    let file = tempfile::tempfile().unwrap();
    file.set_len(1 << 32).unwrap();
    Client::new(Arc::new(file), Generation::Npu1, true, channel().0)
}

fn own() -> Process {
    Process(std::process::id() as _)
}

fn ask<R: Request>(client: &Client, mut request: R) -> Answer<R> {
    client.ioctl(own(), R::CODE, &raw mut request as u64).map(|()| request)
}

fn buffer(client: &Client, kind: u32, bytes: u64) -> Answer<u32> {
    ask(client, CreateBuffer { kind, bytes, ..Default::default() }).map(|it| it.handle)
}

fn context(client: &Client, quality: u64, tiles: u32) -> Answer<u32> {
    ask(client, CreateContext { quality, tiles, ..Default::default() }).map(|it| it.handle)
}

#[test]
fn a_bad_pointer_or_handle_is_an_error() {
    let (client, quality) = (client(), Quality::default());
    let quality = &raw const quality as u64;
    assert_eq!(client.ioctl(own(), CreateBuffer::CODE, 8), Err(FAULT));
    assert_eq!(ask(&client, Query { parameter: 1, bytes: 64, buffer: 0 }).err(), Some(FAULT));
    assert_eq!(ask(&client, Query { parameter: 1, bytes: 8, buffer: 0 }).err(), Some(INVALID));
    let unmapped = UserMemory { descriptor: -1, count: 1, address: PAGE, bytes: PAGE };
    let request = CreateBuffer { kind: 1, table: &raw const unmapped as u64, ..Default::default() };
    assert_eq!(ask(&client, request).err(), Some(FAULT));
    let unknown = DescribeBuffer { handle: 7, ..Default::default() };
    assert_eq!(ask(&client, unknown).err(), Some(NO_HANDLE));
    assert_eq!(ask(&client, CloseBuffer { handle: 7, padding: 0 }).err(), Some(INVALID));

    assert_eq!(context(&client, quality, 4), Err(NO_HANDLE));
    buffer(&client, kind::HEAP, HEAP_BYTES).unwrap();
    assert_eq!(context(&client, 0, 4), Err(FAULT));
    assert_eq!(context(&client, quality, 32), Err(INVALID));
    let context = context(&client, quality, 4).unwrap();
    let commands = buffer(&client, kind::COMMAND, PAGE).unwrap().into();
    let run = Execute { context, commands, command_count: 1, ..Default::default() };
    let absent = 99_u32;
    for (request, errno) in [
        (Execute { context: 9, ..run }, INVALID),
        (Execute { commands: 9, ..run }, INVALID),
        (Execute { argument_count: 1, ..run }, FAULT),
        (Execute { argument_count: 1, arguments: &raw const absent as u64, ..run }, NO_HANDLE),
    ] {
        assert_eq!(ask(&client, request).err(), Some(errno), "{request:?}");
    }
    let never_submitted = WaitForCommand { context, milliseconds: 0, sequence: 0 };
    assert_eq!(ask(&client, never_submitted).err(), Some(INVALID));
}

#[test]
fn a_full_heap_asks_to_grow_and_reuses_what_is_closed() {
    let client = client();
    let address = |handle| {
        ask(&client, DescribeBuffer { handle, ..Default::default() }).unwrap().device_address
    };
    assert_eq!(buffer(&client, kind::IN_HEAP, 4), Err(INVALID));
    buffer(&client, kind::HEAP, HEAP_BYTES).unwrap();
    let first = buffer(&client, kind::IN_HEAP, 4).unwrap();
    assert_eq!(buffer(&client, kind::IN_HEAP, HEAP_BYTES), Err(Errno(libc::EAGAIN)));
    buffer(&client, kind::HEAP, HEAP_BYTES).unwrap();
    assert_eq!(address(buffer(&client, kind::IN_HEAP, HEAP_BYTES).unwrap()), 0x400_8000);
    ask(&client, CloseBuffer { handle: first, padding: 0 }).unwrap();
    assert_eq!(address(buffer(&client, kind::IN_HEAP, 100).unwrap()), 0x400_0000);
}
