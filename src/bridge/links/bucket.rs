//! The key of a lease, in a JetStream key-value bucket.

use std::time::{Duration, Instant};

use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::{HeaderMap, HeaderValue, Request};
use jackfield_limits::LEASE_REPLICAS_WAIT;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::api::{Api, ApiError, unreadable};
use crate::bridge::decide::{Claim, Entry};
use crate::program::links::Standby;

const NO_PEERS: u32 = 10005;
const INSUFFICIENT_RESOURCES: u32 = 10023;
const NO_MESSAGE: u32 = 10037;
const NAME_IN_USE: u32 = 10058;
const NO_STREAM: u32 = 10059;
const WRONG_SEQUENCE: u32 = 10071;
const NOT_CLUSTERED: u32 = 10074;
/// Another write to the key is not yet stored.
const SEQUENCE_UNSETTLED: u32 = 10164;

/// Some accounts take no stream without a bound.
const BUCKET_BYTES: u32 = 1 << 20;

pub struct Bucket<'b> {
    pub api: Api<'b>,
    pub standby: &'b Standby,
}

fn has_code<T>(outcome: &Result<T, ApiError>, codes: &[u32]) -> bool {
    matches!(outcome, Err(ApiError::Refused(refusal)) if codes.contains(&refusal.err_code))
}

impl Bucket<'_> {
    fn operation(&self, name: &str) -> String {
        format!("STREAM.{name}.KV_{}", self.standby.bucket)
    }

    fn subject(&self) -> String {
        format!("$KV.{}.{}", self.standby.bucket, self.standby.key)
    }

    /// Creates it if it is missing. Gives how long it keeps a value, unless that is for ever.
    /// `unplaced_since` is when a cluster first found no place for it.
    pub async fn open(&self, unplaced_since: &mut Option<Instant>) -> Result<Option<Duration>, ApiError> {
        let mut info = self.api.request::<Value>(&self.operation("INFO"), Value::Null).await;
        if has_code(&info, &[NO_STREAM]) {
            info = self.create(unplaced_since).await;
        }
        if has_code(&info, &[NAME_IN_USE]) {
            info = self.api.request(&self.operation("INFO"), Value::Null).await;
        }
        Ok(info?["config"]["max_age"].as_u64().filter(|&age| age > 0).map(Duration::from_nanos))
    }

    /// A cluster that is still forming has no place for three replicas either, so that is waited out.
    async fn create(&self, unplaced_since: &mut Option<Instant>) -> Result<Value, ApiError> {
        let (name, mut created) = (&self.standby.bucket, self.create_with(3).await);
        if has_code(&created, &[NOT_CLUSTERED]) {
            created = self.create_with(1).await;
        } else if has_code(&created, &[NO_PEERS, INSUFFICIENT_RESOURCES])
            && unplaced_since.get_or_insert_with(Instant::now).elapsed() >= LEASE_REPLICAS_WAIT
        {
            created = Ok(self.create_with(1).await?);
            warn!("Standby: the bucket {name} has one replica, since the cluster has no place for three");
        }
        created.inspect(|_| info!("Standby: created the bucket {name}"))
    }

    async fn create_with(&self, replicas: u8) -> Result<Value, ApiError> {
        let name = &self.standby.bucket;
        let config = json!({
            "name": format!("KV_{name}"),
            "subjects": [format!("$KV.{name}.>")],
            "max_msgs_per_subject": 1,
            "max_bytes": BUCKET_BYTES,
            "discard": "new",
            "storage": "file",
            "num_replicas": replicas,
            "allow_rollup_hdrs": true,
            "deny_delete": true,
            "allow_direct": true,
        });
        self.api.request(&self.operation("CREATE"), config).await
    }

    /// Asks the leader, since a replica may be behind.
    pub async fn read(&self) -> Result<Entry, ApiError> {
        let body = json!({"last_by_subj": self.subject()});
        let answer = self.api.request::<Value>(&self.operation("MSG.GET"), body).await;
        if has_code(&answer, &[NO_MESSAGE]) {
            return Ok(Entry::default());
        }
        let message = &answer?["message"];
        let value =
            message["data"].as_str().and_then(|data| data_encoding::BASE64.decode(data.as_bytes()).ok());
        Ok(Entry {
            revision: revision(message)?,
            stored_at: message["time"].to_string(),
            claim: value.and_then(|value| serde_json::from_slice(&value).ok()),
        })
    }

    /// Gives the new revision, or nothing if the key was no longer at `replaced`.
    pub async fn replace(&self, replaced: u64, claim: &Claim) -> Result<Option<u64>, ApiError> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, HeaderValue::from(replaced));
        let request = Request::new().headers(headers).payload(json!(claim).to_string().into());
        let is_elsewhere = self.standby.link.api_prefix.as_ref().is_some_and(|prefix| prefix != "$JS.API");
        let subject = if is_elsewhere { self.api.subject(&self.subject()) } else { self.subject() };
        match self.api.send::<Value>(subject.clone(), request).await {
            lost if has_code(&lost, &[WRONG_SEQUENCE, SEQUENCE_UNSETTLED]) => Ok(None),
            Err(ApiError::Absent(_)) => {
                Err(ApiError::Failed(format!("no stream takes {subject}, or its stream has no leader")))
            }
            answer => revision(&answer?).map(Some),
        }
    }
}

fn revision(answer: &Value) -> Result<u64, ApiError> {
    answer["seq"].as_u64().filter(|&revision| revision > 0).ok_or_else(|| unreadable("it has no sequence"))
}
