//! `/metrics`, in Prometheus's text format. Series are labelled by rule or hub, and never by subject.

use std::fmt::{Display, Write};
use std::sync::atomic::Ordering::Relaxed;

use jackfield_runtime_abi::exception::Kind;

use super::{Counts, Status, usage};
use crate::broker::{Broker, Figure, HubReport, Overview};
use crate::engine::{EventTimeFigures, Now, RuleCounts};

/// The figures of one instant.
pub struct Sample {
    overview: Overview,
    now: Now,
    rules: Vec<RuleSample>,
    state_bytes: usize,
    state_limit: usize,
    snapshots_written: u64,
    snapshots_failed: u64,
    bridge: Vec<Figure>,
}

struct RuleSample {
    name: String,
    counts: RuleCounts,
    keys: usize,
    slots: usize,
    state_bytes: usize,
    event_time: Option<EventTimeFigures>,
}

/// A series' name, its help, and how to read it.
type RuleSeries = (&'static str, &'static str, fn(&RuleSample) -> u64);

const RULE_SERIES: &[RuleSeries] = &[
    ("rule_messages_total", "Messages that matched the rule.", |rule| rule.counts.messages),
    ("rule_emitted_total", "Messages that the rule published.", |rule| rule.counts.emitted),
    ("rule_suppressed_total", "Values that a gate or an edge held back.", |rule| rule.counts.suppressed),
    ("rule_errors_total", "Runs that ended in an error.", |rule| rule.counts.errors),
    ("rule_exceptions_total", "Uncaught exceptions.", |rule| rule.counts.exceptions.iter().sum()),
    ("rule_dropped_total", "Emissions past the re-entry cap.", |rule| rule.counts.dropped),
    (
        "rule_skipped_firings_total",
        "Firings given up after a jump of the clock, or for being late.",
        |rule| rule.counts.skipped_firings,
    ),
    ("rule_without_time_total", "Messages skipped because their :time was nil.", |rule| {
        rule.counts.without_time
    }),
    ("rule_refused_keys_total", "Messages skipped at --max-state.", |rule| rule.counts.refused_keys),
    ("rule_late_total", "Messages behind the watermark, or too far ahead.", |rule| rule.counts.late),
    ("rule_held_messages", "Messages that wait for a watermark.", |rule| {
        rule.event_time.map_or(0, |figures| figures.held)
    }),
    ("rule_state_keys", "Keys that have state.", |rule| rule.keys as u64),
    ("rule_state_slots", "State slots, over all keys.", |rule| rule.slots as u64),
    ("rule_state_bytes", "Memory that the rule's state takes.", |rule| rule.state_bytes as u64),
];

type HubSeries = (&'static str, &'static str, fn(&HubReport) -> u64);

const HUB_SERIES: &[HubSeries] = &[
    ("leaf_up", "Whether the link to the hub is up.", |hub| hub.link.is_some().into()),
    ("leaf_links_total", "Links that the hub accepted.", |hub| hub.counters.links),
    ("leaf_failed_attempts_total", "Attempts at a link that failed.", |hub| hub.counters.failed_attempts),
    ("leaf_in_messages_total", "Messages from the hub.", |hub| hub.counters.traffic.inbound.messages),
    ("leaf_in_bytes_total", "Bytes of headers and payloads from the hub.", |hub| {
        hub.counters.traffic.inbound.bytes
    }),
    ("leaf_out_messages_total", "Messages to the hub.", |hub| hub.counters.traffic.outbound.messages),
    ("leaf_out_bytes_total", "Bytes of headers and payloads to the hub.", |hub| {
        hub.counters.traffic.outbound.bytes
    }),
    ("leaf_oversized_total", "Messages that were larger than the hub takes.", |hub| hub.counters.oversized),
    ("leaf_forbidden_total", "Messages that the hub's permissions kept from it.", |hub| {
        hub.counters.forbidden
    }),
    (
        "leaf_forbidden_filters_total",
        "Times that its permissions kept it from being asked for a filter.",
        |hub| hub.counters.forbidden_filters,
    ),
    ("leaf_discarded_bytes_total", "Bytes that were still queued when a link ended.", |hub| {
        hub.counters.discarded_bytes
    }),
    ("leaf_pending_bytes", "Bytes queued for the hub.", |hub| {
        hub.link.as_ref().map_or(0, |link| link.pending_bytes as u64)
    }),
    ("leaf_remote_filters", "Filters that the hub has asked for.", |hub| {
        hub.link.as_ref().map_or(0, |link| link.wanted_count as u64)
    }),
    ("leaf_announced_filters", "Filters that the hub has been asked for.", |hub| {
        hub.link.as_ref().map_or(0, |link| link.announced_count as u64)
    }),
];

impl Sample {
    pub fn take(broker: &mut Broker, now: Now) -> Self {
        let engine = broker.engine();
        let rules = engine.figures().map(|rule| RuleSample {
            name: rule.name.unwrap_or_default().to_owned(),
            counts: rule.counts,
            keys: rule.keys,
            slots: rule.slots,
            state_bytes: rule.state_bytes,
            event_time: rule.event_time,
        });
        Self {
            overview: broker.overview(now),
            now,
            rules: rules.collect(),
            state_bytes: engine.state_bytes(),
            state_limit: engine.state_limit(),
            snapshots_written: broker.snapshots.written,
            snapshots_failed: broker.snapshots.failed,
            bridge: broker.uplink_figures(),
        }
    }

    pub fn render(&self, http: &Counts, status: &Status) -> String {
        let mut page = Exposition::default();
        let bridge = self.bridge.iter().map(|figure| (figure.metric, figure.help, figure.value));
        for (name, help, value) in
            self.server_series(http).into_iter().chain(self.mqtt_series()).chain(bridge)
        {
            page.single(&format!("jackfield_{name}"), help, value);
        }
        page.single("process_resident_memory_bytes", "Resident memory.", usage::resident_bytes());
        page.single("process_cpu_seconds_total", "Processor time.", usage::processor_time().as_secs_f64());
        page.single(
            "process_start_time_seconds",
            "The start, in Unix time.",
            self.overview.started_ms / 1000,
        );
        self.render_reloads(&mut page, status);
        if let Some(is_active) = self.overview.is_active {
            page.single(
                "jackfield_standby_active",
                "Whether this node holds the lease.",
                u8::from(is_active),
            );
        }
        self.render_hubs(&mut page);
        self.render_rules(&mut page);
        page.0
    }

    fn render_hubs(&self, page: &mut Exposition) {
        for (name, help, read) in HUB_SERIES.iter().filter(|_| !self.overview.hubs.is_empty()) {
            let name = format!("jackfield_{name}");
            page.family(&name, kind_of(&name), help);
            for (index, hub) in self.overview.hubs.iter().enumerate() {
                page.sample(&name, &format!("remote=\"{index}\",hub=\"{}\"", escape(&hub.label)), read(hub));
            }
        }
    }

    fn render_reloads(&self, page: &mut Exposition, status: &Status) {
        page.single("jackfield_reloads_total", "Reloads that took effect.", status.reloads);
        page.single("jackfield_reload_failures_total", "Reloads that failed.", status.reload_failures);
        page.single(
            "jackfield_reload_failures_in_a_row",
            "Reloads that failed since the last good one.",
            status.reload_failures_in_a_row,
        );
        page.single(
            "jackfield_config_load_time_seconds",
            "The last good reload, or else the start, in Unix time.",
            self.overview.configured_ms as f64 / 1000.0,
        );
        if let Some(digest) = &status.rules_digest {
            let name = "jackfield_rules_info";
            page.family(
                name,
                "gauge",
                "Has the digest of the files that the rules in force were built from.",
            );
            page.sample(name, &format!("digest=\"{digest}\""), 1);
        }
    }

    fn server_series(&self, http: &Counts) -> Vec<(&'static str, &'static str, u64)> {
        let (overview, counters) = (&self.overview, &self.overview.counters);
        let (inbound, outbound) = (counters.traffic.inbound, counters.traffic.outbound);
        vec![
            ("connections", "Open connections.", overview.connections as u64),
            ("subscriptions", "Open subscriptions.", overview.subscriptions as u64),
            ("accepted_connections_total", "Connections accepted.", counters.connections),
            ("in_messages_total", "Messages from clients.", inbound.messages),
            ("in_bytes_total", "Bytes of headers and payloads from clients.", inbound.bytes),
            ("out_messages_total", "Messages to clients.", outbound.messages),
            ("out_bytes_total", "Bytes of headers and payloads to clients.", outbound.bytes),
            ("unroutable_total", "Publishes to a subject with an empty token.", counters.unroutable),
            ("refused_publishes_total", "Publishes answered with an error.", counters.refused),
            ("failed_logins_total", "Logins that were wrong or late.", counters.failed_logins),
            ("permission_violations_total", "Operations that permissions forbade.", counters.violations),
            (
                "lapsed_requests_total",
                "Requests that allow_responses had to forget.",
                counters.lapsed_requests,
            ),
            ("mapping_drops_total", "Publishes that a mapping's weights dropped.", counters.mapping_drops),
            ("slow_consumers_total", "Clients closed for not reading.", counters.slow_consumers),
            (
                "stale_connections_total",
                "Clients closed for not answering pings.",
                counters.stale_connections,
            ),
            ("stalls_total", "Pauses of a publisher for a subscriber.", counters.stalls),
            ("conflated_total", "Messages replaced by a later one.", counters.conflated),
            ("conflation_drops_total", "Latest messages with no room to wait.", counters.conflation_drops),
            ("cache_subjects", "Subjects in the last-value cache.", overview.cached_subjects as u64),
            ("cache_bytes", "Bytes of payload in the last-value cache.", overview.cached_bytes as u64),
            ("cache_drops_total", "Values that the cache had no room for.", counters.cache_drops),
            ("state_bytes", "Memory that all rules' state takes.", self.state_bytes as u64),
            ("state_limit_bytes", "The value of --max-state.", self.state_limit as u64),
            ("snapshots_total", "Snapshots written.", self.snapshots_written),
            ("snapshot_failures_total", "Snapshots that could not be written.", self.snapshots_failed),
            (
                "http_refused_connections_total",
                "Connections past the limit.",
                http.refused_connections.load(Relaxed),
            ),
            (
                "http_foreign_requests_total",
                "Requests from another origin.",
                http.foreign_requests.load(Relaxed),
            ),
            (
                "http_skipped_events_total",
                "Payloads with NUL left out of /sub.",
                self.overview.counters.unencodable,
            ),
        ]
    }

    fn mqtt_series(&self) -> impl Iterator<Item = (&'static str, &'static str, u64)> {
        let (overview, counters) = (&self.overview, &self.overview.counters);
        let series = [
            ("mqtt_connections", "Open MQTT connections.", overview.mqtt_connections as u64),
            (
                "mqtt_sessions",
                "Sessions with a client id, whether connected or not.",
                overview.sessions as u64,
            ),
            (
                "mqtt_absent_sessions",
                "Persistent sessions whose clients are away.",
                overview.absent_sessions as u64,
            ),
            (
                "mqtt_queued_bytes",
                "Memory for the messages that sessions hold.",
                overview.session_bytes as u64,
            ),
            (
                "mqtt_dropped_total",
                "Messages that a session had no room for, or lost.",
                counters.session_drops,
            ),
            (
                "mqtt_evicted_sessions_total",
                "Persistent sessions that the server ended.",
                counters.evicted_sessions,
            ),
            (
                "mqtt_without_topic_total",
                "Messages left out because their subject makes no topic.",
                counters.without_topic,
            ),
        ];
        series.into_iter().filter(|_| overview.settings.serves_mqtt)
    }

    fn render_rules(&self, page: &mut Exposition) {
        let label =
            |(index, rule): (usize, &RuleSample)| format!("rule=\"{index}\",name=\"{}\"", escape(&rule.name));
        let labels: Vec<_> = self.rules.iter().enumerate().map(label).collect();
        let rules = || self.rules.iter().zip(&labels);
        for (name, help, read) in RULE_SERIES {
            let name = format!("jackfield_{name}");
            page.family(&name, kind_of(&name), help);
            rules().for_each(|(rule, labels)| page.sample(&name, labels, read(rule)));
        }

        let name = "jackfield_rule_watermark_lag_seconds";
        page.family(name, "gauge", "How far the rule's highest watermark is behind the server's clock.");
        for (rule, labels) in rules() {
            if let Some(lag_ms) = rule.event_time.and_then(|figures| figures.lag_ms(self.now.wall_ms)) {
                page.sample(name, labels, lag_ms as f64 / 1000.0);
            }
        }

        let name = "jackfield_rule_exception_kinds_total";
        page.family(name, "counter", "Uncaught exceptions of each kind that has occurred.");
        for (rule, labels) in rules() {
            for (kind, count) in Kind::ALL.iter().zip(rule.counts.exceptions).filter(|&(_, count)| count > 0)
            {
                page.sample(name, &format!("{labels},kind=\"{}\"", kind.name()), count);
            }
        }

        let name = "jackfield_rule_evaluation_seconds";
        page.family(name, "summary", "The time that a sample of the rule's runs took.");
        for (rule, labels) in rules() {
            page.sample(&format!("{name}_sum"), labels, rule.counts.timed_nanos as f64 / 1e9);
            page.sample(&format!("{name}_count"), labels, rule.counts.timed_runs);
        }
    }
}

/// Writing to a `String` cannot fail.
#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &str, value: impl Display) {
        let _ = writeln!(self.0, "{name}{{{labels}}} {value}");
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.family(name, kind_of(name), help);
        let _ = writeln!(self.0, "{name} {value}");
    }
}

fn kind_of(name: &str) -> &'static str {
    if name.ends_with("_total") { "counter" } else { "gauge" }
}

fn escape(label: &str) -> String {
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
