//! Black-box tests of the `jackfield` binary. They share one test binary, since each is slow to link.

mod bridge;
mod client_commands;
mod configuration;
mod examples;
mod habits;
mod http_data;
mod lagging;
mod limits_page;
mod logins;
mod manual;
mod monitoring;
mod parity;
mod rule_commands;
mod rule_reloads;
mod rule_tests;
mod served_rules;
mod serving;
mod signals;
mod smeltr_commands;
mod smeltr_rules;
mod snapshots;
mod support;
mod transcripts;
mod transports;
mod wire;
mod workbench;
