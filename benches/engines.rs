//! Criterion's view of each workload, for following a change to one engine. `compare` gives the ratios.

mod workloads;

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};

fn engines(criterion: &mut Criterion) {
    for workload in workloads::all() {
        let mut group = criterion.benchmark_group(workload.name);
        group.throughput(Throughput::Elements(workload.messages.len() as u64));
        group
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(1))
            .sample_size(20);
        for (name, mut contender) in workload.contenders() {
            group.bench_function(name, |bencher| bencher.iter(|| contender.play(&workload.messages)));
        }
        group.finish();
    }
}

criterion_group!(benches, engines);
criterion_main!(benches);
