//! What a message costs as rules, timers, windows and subjects grow.

use std::time::{Duration, Instant};

use crate::rules::{ROUNDS, nanos_each};
use crate::servers::Server;
use crate::throughput::Load;
use crate::workloads::{self, Clocked, Contender, Message, TICKS};
use crate::{alternate, heading, quantile};

const MILLION: usize = 1_000_000;

pub fn report() {
    heading(&["From few to many", "Few, ns", "Many, ns", "Ratio"]);
    let load_time = idle_rules();
    timers();
    windows();
    let busy_bytes = busy_subjects();
    println!("\n1,000 rules load and compile in {} ms.", load_time.as_millis());
    subjects();
    println!("Once they are all busy, they take {busy_bytes:.0} bytes each.");
}

fn row(name: &str, mut pair: [Clocked; 2], rounds: usize, messages: &[Message]) {
    print_row(name, &alternate(&mut pair, rounds, |each| nanos_each(each, messages)));
}

fn print_row(name: &str, nanos: &[f64]) {
    println!("| {name} | {:.0} | {:.0} | {:.2} |", nanos[0], nanos[1], nanos[1] / nanos[0]);
}

fn idle_rules() -> Duration {
    let others: String =
        (0..1000).map(|number| TICKS.replace("MARKET.*", &format!("*.*.{number}"))).collect();
    let started = Instant::now();
    let crowded = Clocked::native(&(others + TICKS), 1000);
    let load_time = started.elapsed();
    let pair = [Clocked::native(TICKS, 1000), crowded];
    row("0 to 1,000 rules that do not match", pair, ROUNDS, &workloads::ticks(1000, 20_000));
    load_time
}

fn one_tick_each(symbols: usize) -> impl Iterator<Item = Message> {
    (0..symbols).map(|symbol| Message::new(format!("MARKET.S{symbol}"), "500.25"))
}

fn timers() {
    let pair = [1000, MILLION].map(|keys| {
        let mut rule =
            Clocked::native(r#"(on "MARKET.*" (on-silence :ms 3600000 (publish! "quiet" subject)))"#, 1000);
        rule.play(&one_tick_each(keys).collect::<Vec<_>>());
        rule
    });
    row("1,000 to a million armed timers", pair, ROUNDS, &workloads::ticks(1000, 20_000));
}

fn windows() {
    // One message a millisecond, so that a window of time holds as many samples as one of ticks.
    let messages = workloads::ticks(1, 200_000);
    for operator in
        ["moving-sum", "moving-avg", "moving-min", "moving-max", "variance", "stddev", "median", "rate"]
    {
        for unit in ["", " :ms"].into_iter().skip(usize::from(operator == "rate")) {
            let rule = |samples| {
                format!(r#"(on "MARKET.*" (when (< ({operator}{unit} {samples} payload-float) 0) (count!)))"#)
            };
            let pair = [100, 100_000].map(|samples| Clocked::native(&rule(samples), 1));
            row(&format!("`{operator}{unit}`, 100 to 100,000 samples"), pair, 7, &messages);
        }
    }
}

/// Gives the memory that each of the million then takes.
fn busy_subjects() -> f64 {
    let mut loads = [1000, MILLION].map(|symbols| {
        Load::through_the_rule(workloads::ticks(symbols, 12 * MILLION)).timing_its_second_half()
    });
    let mut bytes = 0.0;
    let nanos = alternate(&mut loads, 3, |load| {
        let server = Server::jackfield(TICKS, &[]);
        let (empty, nanos) = (server.peak_bytes(), load.cpu_nanos_each(&server));
        bytes = (server.peak_bytes() - empty) / MILLION as f64;
        nanos
    });
    print_row("1,000 to a million subjects, through a server", &nanos);
    bytes
}

fn subjects() {
    let server = Server::jackfield(TICKS, &[]);
    let empty = server.peak_bytes();
    Load::through_the_rule(one_tick_each(MILLION)).cpu_nanos_each(&server);
    let bytes = (server.peak_bytes() - empty) / MILLION as f64;

    // The median of several runs leaves out the machine's own hiccups.
    let mut pauses = [(); 5].map(|()| {
        let mut rule = Clocked::native(TICKS, 1000);
        one_tick_each(MILLION).map(|message| nanos_each(&mut rule, &[message])).fold(0.0, f64::max)
    });
    println!(
        "A million new subjects on the ticks rule take {bytes:.0} bytes each. The longest pause as they came was {:.1} ms.",
        quantile(&mut pauses, 0.5) / 1e6
    );
}
