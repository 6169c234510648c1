//! Black-box tests of the `jackfield` binary. They share one test binary, since each is slow to link.

mod client_commands;
mod examples;
mod limits_page;
mod manual;
mod rule_commands;
mod served_rules;
mod serving;
mod support;
mod wire;
