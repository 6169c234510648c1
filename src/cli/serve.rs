//! The default command, which serves NATS.

use super::Failure;
use crate::broker::Settings;
use crate::engine::CompiledRules;
use crate::server::{self, Config};

#[derive(clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// Address to listen on; 0.0.0.0 accepts other machines
    #[arg(short = 'a', long, aliases = ["addr", "net"], default_value = "127.0.0.1")]
    host: String,

    /// Port to listen on; 0 or -1 picks a free one
    #[arg(short, long, default_value = "4222", allow_negative_numbers = true, value_parser = port)]
    port: u16,

    /// Log each client operation, without its payload
    #[arg(short = 'V', long)]
    trace: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let settings = Settings { trace: args.trace, ..Settings::default() };
    Ok(server::run(Config { host: args.host, port: args.port, settings }, &CompiledRules::default())?)
}

fn port(text: &str) -> Result<u16, &'static str> {
    if text == "-1" {
        Ok(0)
    } else {
        text.parse().map_err(|_| "a port is a number up to 65535, or -1 for a free one")
    }
}
