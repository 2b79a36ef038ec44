//! What idle connections can make the host hold.

use std::io::Read;
use std::net::TcpStream;

use airlock_testkit::PATIENCE;

use crate::support::*;

#[test]
fn silent_connections_cost_little_until_they_are_closed() {
    let host = Host::new().started();
    let before = host.resident_megabytes();
    let address = host.url.trim_start_matches("http://");
    // Few enough for a process that may open 1,024 files.
    let mut silent: Vec<_> = (0..800)
        .map(|_| TcpStream::connect(address).unwrap())
        .collect();
    host.api().get("/me");
    let growth = host.resident_megabytes().saturating_sub(before);
    assert!(growth < 40, "{growth} MB");

    silent[0].set_read_timeout(Some(PATIENCE)).unwrap();
    silent[0].read_to_end(&mut Vec::new()).unwrap();
}
