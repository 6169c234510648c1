//! How the work of a wide fan-out is spread under `--threads`. Two cores cannot show it scale, so this shows its conditions.

use crate::servers::Server;
use crate::throughput::Load;
use crate::{alternate, heading, quantile};

const ROUNDS: usize = 5;

pub fn report() {
    heading(&[
        "One to 200",
        "One thread, ns",
        "Four threads, ns",
        "Four over one",
        "The busiest thread's share",
    ]);
    for (size, count) in [(16, 200_000), (300, 30_000)] {
        let (load, mut shares) = (Load::plain(count, size, 1000, 200), Vec::new());
        let cpu = alternate(&mut ["1", "4"], ROUNDS, |threads| {
            let server = Server::jackfield("", &["--threads", threads]);
            let each = load.cpu_nanos_each(&server);
            shares.extend(
                (*threads != "1")
                    .then(|| server.cpu_nanos_by_thread().fold(0.0, f64::max) / server.cpu_nanos()),
            );
            each
        });
        let share = quantile(&mut shares, 0.5) * 100.0;
        println!("| {size} bytes | {:.0} | {:.0} | {:.2} | {share:.0}% |", cpu[0], cpu[1], cpu[1] / cpu[0]);
    }
}
