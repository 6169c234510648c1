//! Black-box tests of the `jackfield` binary. They share one test binary, since each is slow to link.

mod client_commands;
mod manual;
mod serving;
mod support;
mod wire;
