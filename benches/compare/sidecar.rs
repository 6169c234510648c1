//! What a user without jackfield would run: a lean client that applies the `ticks` rule and publishes the result.

use crate::client::{Client, write_publish};
use crate::workloads::plain::{BySubject, Ticks};

/// The argument that makes this program the sidecar.
pub const ROLE: &str = "sidecar";

pub fn run(port: u16) -> ! {
    let mut client = Client::subscribed(port, "MARKET.*");
    let (mut rule, mut out) = (BySubject::<Ticks>::default(), Vec::new());
    println!("ready");
    loop {
        let (subject, payload) = client.receive();
        rule.feed(subject, payload, &mut |subject: &[u8], payload: &[u8]| {
            write_publish(&mut out, subject, payload)
        });
        if client.is_drained() || out.len() > 64 << 10 {
            client.send(&out);
            out.clear();
        }
    }
}
