//! The links that a rule file asks for on this node, with `{partition}` filled in.

use std::collections::BTreeSet;

use super::links;
use crate::program::links::{
    CoreImport, Export, Links, PARTITION, Spool, Standby, StreamImport, of_partitions,
};
use crate::settings::Partitions;

#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    pub(super) export: Option<Export>,
    pub(super) standby: Option<Standby>,
    pub(super) core: Vec<CoreImport>,
    /// For each entry of `:streams`, its partitions.
    pub(super) entries: Vec<Vec<StreamImport>>,
    /// Whether clients are kept from publishing.
    pub(super) refuses_publishes: bool,
}

impl Plan {
    /// Also reads each link's files, so that a wrong one stops the start.
    pub fn new(links: &Links, partitions: Option<&Partitions>) -> Result<Self, String> {
        let import = links.import.clone().unwrap_or_default();
        let numbers: Vec<_> = match (partitions, import.is_partitioned()) {
            (Some(Partitions(numbers)), true) => numbers.iter().map(u32::to_string).collect(),
            (None, false) => Vec::new(),
            (None, true) => {
                return Err(format!("an import has `{PARTITION}`; list this node's with --partitions 0,3"));
            }
            (Some(_), false) => {
                return Err(format!(
                    "--partitions needs an import with `{PARTITION}` in its `:subject`, or a rule with it in a filter"
                ));
            }
        };
        let plan = Self {
            export: links.export.clone(),
            standby: links.standby.clone(),
            refuses_publishes: !import.lets_clients_publish(),
            core: import.core.into_iter().map(|core| expand_core(core, &numbers)).collect(),
            entries: import.streams.into_iter().map(|entry| expand_stream(entry, &numbers)).collect(),
        };
        plan.check()?;
        Ok(plan)
    }

    fn check(&self) -> Result<(), String> {
        let intakes = self.core.iter().map(|core| &core.intake);
        for intake in intakes.chain(self.entries.iter().map(|entry| &entry[0].intake)) {
            links::check(&intake.link).map_err(|cause| format!("in an `import`, {cause}"))?;
        }
        if let Some(export) = &self.export {
            links::check(&export.link).map_err(|cause| format!("in the `export`, {cause}"))?;
        }
        if let Some(standby) = &self.standby {
            links::check(&standby.link).map_err(|cause| format!("in the `standby`, {cause}"))?;
        }
        let mut names = BTreeSet::new();
        match self.streams().find(|import| !names.insert((&import.stream, &import.consumer))) {
            Some(StreamImport { stream, consumer, .. }) => Err(format!(
                "two imports use the consumer {consumer:?} of the stream {stream:?}; give each its own"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = &StreamImport> {
        self.entries.iter().flatten()
    }

    pub(super) fn spool(&self) -> Option<&Spool> {
        self.export.as_ref()?.spool.as_ref()
    }

    /// The forms that a reload to `other` would change.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let forms = if self.standby == other.standby { "`import` and `export`" } else { "`standby`" };
        (self != other).then_some(forms)
    }

    pub(super) fn has_imports(&self) -> bool {
        !(self.core.is_empty() && self.entries.is_empty())
    }
}

fn expand_core(import: CoreImport, numbers: &[String]) -> CoreImport {
    CoreImport {
        filters: import.filters.iter().flat_map(|filter| of_partitions(filter, numbers)).collect(),
        ..import
    }
}

fn expand_stream(import: StreamImport, numbers: &[String]) -> Vec<StreamImport> {
    if !import.is_partitioned() {
        return vec![import];
    }
    let partition = |number: &String| StreamImport {
        filter: of_partitions(&import.filter, &[number]).remove(0),
        stream: import.stream.replace(PARTITION, number),
        consumer: import.consumer.replace(PARTITION, number),
        ..import.clone()
    };
    numbers.iter().map(partition).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::patchbay::Patchbay;

    fn plan(import: &str, partitions: Option<&str>) -> Result<Plan, String> {
        let config = Patchbay::parse("rules.edn", &format!("(import {import})")).unwrap().config;
        Plan::new(&config.links, partitions.map(str::parse).transpose()?.as_ref())
    }

    #[test]
    fn each_partition_gets_a_filter_or_a_consumer() {
        let import = r#":core [[:servers "a" :subject ["p.{partition}.>" "all"]]]
            :streams [[:servers "a" :subject "p.{partition}.>" :stream "S" :consumer "c{partition}"]
                      [:servers "a" :subject "all" :stream "S" :consumer "all"]]"#;
        let plan = plan(import, Some("7, 2-3,2")).unwrap();
        assert_eq!(format!("{:?}", plan.core[0].filters), r#"["p.2.>", "p.3.>", "p.7.>", "all"]"#);
        let streams: Vec<_> =
            plan.streams().map(|each| format!("{} {}", each.consumer, each.filter)).collect();
        assert_eq!(streams, ["c2 p.2.>", "c3 p.3.>", "c7 p.7.>", "all all"]);
    }

    #[test]
    fn what_cannot_be_served_is_refused_and_no_secret_is_quoted() {
        let (plain, partitioned) = (r#":servers "a" :subject "a""#, r#":servers "a" :subject "{partition}""#);
        let entry = r#"[:servers "a" :subject "a" :stream "S" :consumer "c"]"#;
        for (import, partitions, cause) in [
            (plain, Some("0"), "--partitions needs an import"),
            (partitioned, None, "with --partitions"),
            (partitioned, Some("3-1"), "numbers and ranges"),
            (partitioned, Some("0-4000000000"), "at most 256"),
            (&format!(":streams [{entry} {entry}]"), None, "two imports use the consumer"),
            (r#":servers "http://u:hunter2@a" :subject "a""#, None, "server 1 of `:servers`"),
            (&format!(r#"{plain} :creds "missing""#), None, "cannot read missing"),
            (&format!(r#"{plain} :nkey "Cargo.toml""#), None, "holds no user's seed"),
            (&format!(r#"{plain} :nkey "SUhunter2""#), None, "`:nkey` is neither"),
            (&format!(r#"{plain} :tls-ca "Cargo.toml""#), None, "holds no certificate"),
        ] {
            let error = plan(import, partitions).err().unwrap();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
