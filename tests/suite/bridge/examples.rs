//! The scripts in `examples/` that start servers.

use std::process::{Command, Stdio};

use crate::support::{ENGINES, Finished, Process, Program};

on_each_nats_server!(
    the_jetstream_example_closes_a_bar_in_its_history_and_goes_on_live,
    three_nodes_on_a_cluster_give_the_same_outputs_as_one,
);

#[track_caller]
pub fn run(nats: Program, example: &str, args: &[&str]) -> Finished {
    let mut command = Command::new(format!("{}/examples/{example}/run", env!("CARGO_MANIFEST_DIR")));
    command.args(args).env("PATH", nats.search_path()).env("JACKFIELD", env!("CARGO_BIN_EXE_jackfield"));
    let finished =
        Process::run(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), "");
    assert_eq!(finished.status, Some(0), "{finished:?}");
    finished
}

async fn the_jetstream_example_closes_a_bar_in_its_history_and_goes_on_live(nats: Program) {
    for engine in ENGINES {
        let finished = run(nats, "jetstream", &["--engine", engine]);
        let rows: Vec<_> = finished.stdout.lines().collect();
        let grid: Vec<_> = rows.iter().filter_map(|row| row.strip_prefix("grid.")).collect();
        assert_eq!(
            grid,
            ["mean|400", "mean|675", "past-overload|950", "mean|650", "mean|600", "mean|750", "alarm|1000"]
        );
        let place = |wanted: &str| rows.iter().position(|&row| row == wanted).unwrap();
        assert!(place("meter.mill.watts.bar.close|950") < place("grid.mean|650"), "{rows:?}");
        assert!(finished.stderr.contains("caught up, 4 message(s)"), "{}", finished.stderr);
    }
}

async fn three_nodes_on_a_cluster_give_the_same_outputs_as_one(nats: Program) {
    let (three, one) = (run(nats, "scale-out", &[]).stdout, run(nats, "scale-out", &["0-5"]).stdout);
    assert_eq!(three.lines().count(), 840);
    assert!(three.contains("ticks.AAPL.smooth|103.00\nticks.AAPL.smooth|104.50\n"), "{three}");
    assert_eq!(three, one);
}
