//! `demo`: the ordinary server with built-in rules, and an ordinary client that feeds it.

mod feed;

use std::error::Error;
use std::io::{self, IsTerminal, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args as _, FromArgMatches};
use futures_util::StreamExt;
use rustix::process::{Signal, getpid, kill_process};
use tokio::runtime::Builder;
use tokio::time::{MissedTickBehavior, interval, interval_at};

use self::feed::{Feed, STEPS_A_SECOND};
use super::rules::{EngineArgs, LoadArgs, counted};
use super::{Failure, no_native_code, serve};
use crate::diagnostics::Rejected;
use crate::engine::CompiledRules;
use crate::patchbay::Patchbay;
use crate::server::{self, Loader};
use crate::settings::Flags;

const RULES: &str = include_str!("rules.edn");

#[derive(clap::Args)]
pub struct Args {
    /// Address to listen on; 0.0.0.0 accepts other machines
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,

    /// Port for NATS clients; 0 picks a free one [default: 4222, or a free one]
    #[arg(short, long)]
    port: Option<u16>,

    /// Port for the console; 0 picks a free one [default: 8080, or a free one]
    #[arg(long, value_name = "PORT")]
    http_port: Option<u16>,

    /// Prices a second in the feed
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    rate: u32,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (flags, engine, patchbay) = (args.flags()?, args.engine.engine, Patchbay::parse("demo.edn", RULES)?);
    let summary = format!("{} from the demo on {engine}", counted(patchbay.rules.rules().len(), "rule"));
    let cached = patchbay.config.lvc.map(|lvc| lvc.filters).unwrap_or_default();
    let rules = patchbay.rules;
    let loader: Loader = Arc::new(move |files| {
        let mut setup = serve::load(&flags, None, engine, &LoadArgs::default(), files)?;
        setup.rules = CompiledRules::new(Arc::clone(&rules), engine)
            .map_err(|error| Rejected::because(no_native_code(&error)))?;
        (setup.cached, setup.summary) = (cached.clone(), Some(summary.clone()));
        Ok(setup)
    });
    let setup = loader(&mut Vec::new())?;

    let (report, failure) = mpsc::channel();
    server::run(setup, Vec::new(), loader, |addresses| {
        let (clients, console) = (reachable(addresses.clients), addresses.http_data.map(reachable));
        thread::spawn(move || {
            let runtime = Builder::new_current_thread().enable_all().build();
            let outcome = runtime
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(perform(clients, console, args.rate)));
            // It ends only when it cannot go on, and then the server should stop as well.
            let _ = report.send(outcome);
            let _ = kill_process(getpid(), Signal::TERM);
        });
    })?;
    match failure.try_recv() {
        Ok(Err(error)) => {
            Err(error.downcast::<io::Error>().map_or_else(Failure::new, |error| (*error).into()))
        }
        _ => Ok(()),
    }
}

impl Args {
    /// The server's flags. No `JACKFIELD_*` variable applies, since a login would lock the feed out.
    fn flags(&self) -> Result<Flags, Failure> {
        let port = |given: Option<u16>, usual| {
            given.unwrap_or_else(|| if TcpListener::bind((self.host, usual)).is_ok() { usual } else { 0 })
        };
        let (host, clients, console) = (self.host, port(self.port, 4222), port(self.http_port, 8080));
        let line = format!("demo --host {host} --port {clients} --http-host {host} --http-port {console}");
        let parser = Flags::augment_args(clap::Command::new("demo"));
        let matches = parser.try_get_matches_from(line.split(' ')).map_err(Failure::new)?;
        Flags::from_arg_matches(&matches).map_err(Failure::new)
    }
}

fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

/// Publishes the feed, hears all that the rules make of it, and prints both rates each second.
async fn perform(
    server: SocketAddr,
    console: Option<SocketAddr>,
    rate: u32,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let options = async_nats::ConnectOptions::new().name("demo feed").no_echo();
    let client = options.connect(server.to_string()).await?;
    let mut emissions = client.subscribe(">").await?;
    let mut out = io::stdout();
    writeln!(
        out,
        "\nMade-up prices, trades and cold stores are flowing through the rules. Ctrl-C stops them.\n"
    )?;
    console.map(|console| writeln!(out, "  Console    http://{console}/")).transpose()?;
    writeln!(out, "  Subscribe  jackfield sub -s {server} 'price.*.stable'\n")?;

    let (mut feed, second) = (Feed::new(rate), Duration::from_secs(1));
    let (mut steps, mut reports) =
        (interval(second / STEPS_A_SECOND as u32), interval_at((Instant::now() + second).into(), second));
    steps.set_missed_tick_behavior(MissedTickBehavior::Skip);
    reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut published, mut heard, mut since) = (0_u32, 0_u32, Instant::now());
    loop {
        tokio::select! {
            biased;
            _ = reports.tick() => {
                let seconds = std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64();
                let [inward, outward] = [&mut published, &mut heard].map(|count| f64::from(std::mem::take(count)) / seconds);
                let end = if out.is_terminal() { '\r' } else { '\n' };
                write!(out, "  in {inward:>7.0} msg/s    out {outward:>7.0} msg/s {end}")?;
                out.flush()?;
            }
            Some(_) = emissions.next() => heard += 1,
            _ = steps.tick() => {
                for (subject, payload) in feed.step(chrono::Utc::now().timestamp_millis()) {
                    client.publish(subject, payload.into()).await?;
                    published += 1;
                }
            }
        }
    }
}
