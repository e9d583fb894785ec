//! The relay between scripts of MPI's and Slurm's parts, in the words that those use.

use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread::spawn;
use std::time::{Duration, Instant};

use super::{Register, Relay};

/// Requests and their replies. The first three are MPI's, and the third has yet to be answered.
type Script = [(&'static str, &'static str); 7];

const VERSION_1: Script = [
    ("cmd=init pmi_version=1\n", "cmd=response_to_init rc=0 pmi_version=1\n"),
    ("cmd=get_my_kvsname\n", "cmd=my_kvsname rc=0 kvsname=2.0\n"),
    ("cmd=barrier_in\n", "cmd=barrier_out rc=0\n"),
    ("cmd=publish_name service=xpu-2.0-2 port=here\n", "cmd=publish_result info=ok\n"),
    ("cmd=lookup_name service=xpu-2.0-0\n", "cmd=lookup_result info=ok port=here\n"),
    ("cmd=lookup_name service=xpu-2.0-1\n", "cmd=lookup_result info=fail\n"),
    ("cmd=lookup_name service=xpu-2.0-2\n", "cmd=lookup_result info=ok port=here\n"),
];

const FOUND: &str = "41    cmd=name-lookup-response;rc=0;value=here;";
const VERSION_2: Script = [
    ("cmd=init pmi_version=2\n", "cmd=response_to_init rc=0 pmi_version=2\n"),
    ("    14cmd=job-getid;", "38    cmd=job-getid-response;rc=0;jobid=2.0;"),
    ("14    cmd=kvs-fence;", "28    cmd=kvs-fence-response;rc=0;"),
    (
        "57    cmd=name-publish;name=xpu-2.0-2;port=here;infokeycount=0;",
        "31    cmd=name-publish-response;rc=0;",
    ),
    ("46    cmd=name-lookup;name=xpu-2.0-0;infokeycount=0;", FOUND),
    (
        "46    cmd=name-lookup;name=xpu-2.0-1;infokeycount=0;",
        "30    cmd=name-lookup-response;rc=1;",
    ),
    ("46    cmd=name-lookup;name=xpu-2.0-2;infokeycount=0;", FOUND),
];

fn expect(mut socket: &UnixStream, text: &str) {
    let mut bytes = vec![0; text.len()];
    socket.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    socket.read_exact(&mut bytes).unwrap();
    assert_eq!(String::from_utf8_lossy(&bytes), text);
}

#[test]
fn a_missing_rank_is_found_while_mpi_waits_and_mpi_gets_its_own_replies() {
    for script in [VERSION_1, VERSION_2] {
        let (mut mpi, mut launcher) = UnixStream::pair().unwrap();
        let mut relay = Box::new(Relay::over(mpi.as_fd(), 2).unwrap());
        let launcher = spawn(move || {
            for (index, (request, reply)) in script.into_iter().enumerate() {
                expect(&launcher, request);
                let late = if index == 4 { script[2].1 } else { "" };
                if index != 2 {
                    launcher.write_all([late, reply].concat().as_bytes()).unwrap();
                }
            }
        });
        let start = Instant::now();
        let tend = |relay: &mut Relay| {
            assert!(start.elapsed() < Duration::from_secs(20));
            relay.tend();
        };
        for (request, reply) in &script[..2] {
            assert!(!relay.sign());
            mpi.write_all(request.as_bytes()).unwrap();
            while rustix::io::ioctl_fionread(&mpi).unwrap() == 0 {
                tend(&mut relay);
            }
            expect(&mpi, reply);
        }
        mpi.write_all(script[2].0.as_bytes()).unwrap();
        tend(&mut relay);
        while !relay.sign() {
            tend(&mut relay);
        }
        assert_eq!(relay.absentees(3), Some(vec![1]));
        expect(&mpi, script[2].1);
        launcher.join().unwrap();
    }
}
