//! The gateway in `examples/`.

use crate::bridge::examples::run;
use crate::support::{ENGINES, Program};

on_each_nats_server!(readings_from_an_outage_reach_the_hub_and_its_command_reaches_an_absent_device,);

async fn readings_from_an_outage_reach_the_hub_and_its_command_reaches_an_absent_device(nats: Program) {
    for engine in ENGINES {
        assert_eq!(
            run(nats, "gateway", &["--engine", engine]).stdout,
            "The siren got: alarm/Cold room on\n\
             The hub got: readings.Cold/20room|3.6\n\
             The hub got: readings.Cold/20room|9.1\n\
             The valve got: command/valve close\n"
        );
    }
}
