//! The `mqtt` block.

use super::syntax::Entry;
use super::unserved::has_no_connections;
use super::values::{Checker, Read, Setting, set};
use super::{authorization, listeners};
use crate::broker::Settings;
use crate::settings::Request;

pub fn read(to: &mut Request, entry: &Entry, checker: &mut Checker<'_>) -> Read<()> {
    // A block with no port does nothing, whatever it holds, unless a flag gives it one.
    to.is_mqtt_port_in_file = !has_no_connections(entry);
    if to.is_mqtt_port_in_file || to.has_mqtt_flag {
        checker.fill(to, entry.block()?, MQTT, &[]);
    }
    Ok(())
}

const MQTT: &[Setting<Request>] = &[
    (&["listen"], |to, entry, _| to.mqtt.listen.read_address(entry)),
    (&["host", "net"], |to, entry, _| set(&mut to.mqtt.listen.host, entry.text_if_any()?)),
    (&["port"], |to, entry, _| set(&mut to.mqtt.listen.port, entry.port()?)),
    (&["tls"], |to, entry, checker| set(&mut to.mqtt.tls, listeners::tls(entry, checker)?)),
    (&["authorization", "authentication"], |to, entry, checker| {
        authorization::read_single(&mut to.mqtt.logins, entry, checker)
    }),
    (&["no_auth_user"], |to, entry, _| set(&mut to.mqtt.logins.no_auth_user, entry.text_if_any()?)),
    (&["ack_wait", "ackwait"], |to, entry, _| {
        set(
            &mut to.broker.ack_wait_ms,
            entry.duration()?.map_or(Settings::default().ack_wait_ms, |wait| wait.as_millis() as i64),
        )
    }),
    (&["max_ack_pending", "max_pending", "max_inflight"], |to, entry, _| {
        set(
            &mut to.broker.max_ack_pending,
            entry.limit(Settings::default().max_ack_pending, u16::MAX.into())?,
        )
    }),
    (&["reject_qos2_publish"], |to, entry, _| set(&mut to.broker.rejects_qos2, entry.boolean()?)),
    // A subscription is never granted QoS 2.
    (&["downgrade_qos2_subscribe"], |_, entry, _| entry.boolean().map(drop)),
    (&["js_domain", "js_api_timeout", "api_timeout", "stream_replicas"], |_, entry, checker| {
        checker.without_effect(entry)
    }),
    (
        &[
            "consumer_replicas",
            "consumer_memory_storage",
            "consumer_inactive_threshold",
            "consumer_auto_cleanup",
        ],
        |_, entry, checker| checker.without_effect(entry),
    ),
];
