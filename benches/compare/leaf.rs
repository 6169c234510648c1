//! A leaf's CPU time for each message that crosses its link to a nats-server.

use crate::servers::{Server, free_address};
use crate::throughput::Load;
use crate::{alternate, heading};

const ROUNDS: usize = 5;

pub fn report() {
    heading(&["Across a leaf link", "nats-server as the leaf, ns", "jackfield as the leaf, ns", "Ratio"]);
    let mut leaves: [fn(&str) -> Server; 2] = [
        |hub| Server::nats_configured(&format!(r#"leafnodes {{remotes: [{{url: "nats://{hub}"}}]}}"#)),
        |hub| Server::jackfield("", &["--leaf", hub]),
    ];
    for size in [16, 300] {
        let load = Load::plain(1_000_000, size, 1000, 1);
        for (name, is_upward) in [("To the hub", true), ("From the hub", false)] {
            let cpu = alternate(&mut leaves, ROUNDS, |start| {
                let address = free_address().to_string();
                let hub = Server::nats_configured(&format!(r#"leafnodes {{listen: "{address}"}}"#));
                let leaf = start(&address);
                load.cpu_nanos_between(&leaf, if is_upward { [&leaf, &hub] } else { [&hub, &leaf] })
            });
            println!("| {name}: {size} bytes | {:.0} | {:.0} | {:.1} |", cpu[0], cpu[1], cpu[0] / cpu[1]);
        }
    }
}
