//! Batches of lines through any number of threads, with their output in the order of the input.
//!
//! Batches go to the threads in turn, and are collected in the same turn. Every queue is short, so
//! memory does not grow with the input.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use jackfield_limits::{MAX_RECORD_LINE_BYTES, RUNNING_STACK_BYTES};

use super::runner::{Output, Runner, Tally};
use crate::cli::lines::Batch;
use crate::cli::{Failure, note};
use crate::engine::CompiledRules;

/// Output beyond this is handed on before its batch is finished.
const HELD_BYTES: usize = 1 << 20;
const QUEUED: usize = 2;

/// Some input and the name of its file, or why the input ends early.
pub type Job = Result<(Arc<str>, Records), Failure>;

pub enum Records {
    Lines(Batch),
    /// A whole file, unless it is too long.
    File(Option<Vec<u8>>),
}

/// Gives `take` the output of `job`, in one piece or several.
fn work(
    runner: &mut Runner,
    job: Job,
    mut take: impl FnMut(Output) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (name, records) = job?;
    let skipped = |what: std::fmt::Arguments<'_>| {
        note(format_args!("warning: {what} is over {} MiB, and was skipped", MAX_RECORD_LINE_BYTES >> 20));
        Output { tally: Tally::unprocessable(), ..Output::default() }
    };
    runner.tick();
    let lines = match records {
        Records::Lines(Batch::Lines(lines)) => lines,
        Records::Lines(Batch::TooLong(number)) => return take(skipped(format_args!("{name} line {number}"))),
        Records::File(None) => return take(skipped(format_args!("{name}"))),
        Records::File(Some(bytes)) => {
            runner.run(&name, &[Runner::input(&bytes)]);
            return take(runner.take_output());
        }
    };
    let lines = lines.iter().map(|(_, line)| line).filter(|line| !line.trim_ascii().is_empty());
    let inputs = Vec::from_iter(lines.map(Runner::input));
    let mut rest = &inputs[..];
    while !rest.is_empty() {
        rest = &rest[runner.run(&name, rest)..];
        if runner.bytes_held() > HELD_BYTES {
            take(runner.take_output())?;
        }
    }
    take(runner.take_output())
}

pub fn run(
    rules: &CompiledRules,
    threads: usize,
    mut jobs: impl Iterator<Item = Job> + Send + 'static,
    mut take: impl FnMut(Output) -> Result<(), Failure>,
) -> Result<(), Failure> {
    if threads == 1 {
        let mut runner = Runner::new(rules);
        return jobs.try_for_each(|job| work(&mut runner, job, &mut take));
    }
    let (senders, queues): (Vec<_>, Vec<_>) = (0..threads).map(|_| mpsc::sync_channel(QUEUED)).unzip();
    let outputs =
        queues.into_iter().map(|queue| start_worker(rules.clone(), queue)).collect::<Result<Vec<_>, _>>()?;
    let reader = thread::spawn(move || {
        jobs.zip(senders.iter().cycle()).try_for_each(|(job, sender)| sender.send(job).ok())
    });
    let mut workers = VecDeque::from(outputs);
    while let Some((output, worker)) = workers.pop_front() {
        loop {
            match output.recv() {
                Ok(Piece::Output(piece)) => take(*piece)?,
                Ok(Piece::EndOfJob(outcome)) => break outcome?,
                // The input has ended, unless a thread died, and then its panic has been printed.
                Err(_) => {
                    return (worker.join().is_ok() && reader.join().is_ok())
                        .then_some(())
                        .ok_or(Failure::Reported);
                }
            }
        }
        workers.push_back((output, worker));
    }
    Ok(())
}

enum Piece {
    Output(Box<Output>),
    EndOfJob(Result<(), Failure>),
}

fn start_worker(
    rules: CompiledRules,
    jobs: Receiver<Job>,
) -> Result<(Receiver<Piece>, JoinHandle<impl Sized>), Failure> {
    let (sender, pieces) = mpsc::sync_channel(2 * QUEUED);
    let worker = thread::Builder::new().stack_size(RUNNING_STACK_BYTES).spawn(move || {
        let (mut runner, send) =
            (Runner::new(&rules), |piece| sender.send(piece).map_err(|_| Failure::ClosedPipe));
        jobs.into_iter().try_for_each(|job| {
            send(Piece::EndOfJob(work(&mut runner, job, |output| send(Piece::Output(Box::new(output))))))
        })
    });
    let refusal = |error| Failure::new(format!("cannot start a thread: {error}; lower --threads"));
    Ok((pieces, worker.map_err(refusal)?))
}
