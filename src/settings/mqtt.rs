//! The MQTT listener, as the flags and the file ask for it.

use super::conflict::Conflict;
use super::logins::LoginRequest;
use super::{Listen, TlsRequest};
use crate::broker::Logins;

#[derive(Default)]
pub struct MqttRequest {
    pub listen: Listen,
    pub tls: Option<TlsRequest>,
    /// One user or a token, in place of the server's logins; and a `no_auth_user` among the server's.
    pub logins: LoginRequest,
}

impl MqttRequest {
    /// How devices log in, where `common` is how the other clients do.
    pub fn logins(&mut self, common: &Logins) -> Result<Logins, Conflict> {
        let (own, maps_certificates) =
            (std::mem::take(&mut self.logins), self.tls.as_ref().is_some_and(|tls| tls.maps_users));
        let at_mqtt = |conflict: Conflict| Conflict::at("mqtt", conflict.message);
        if own.token.is_some() || own.user.is_some() || own.password.is_some() {
            return own.check(maps_certificates).map_err(at_mqtt);
        }
        if common.maps_certificates && !maps_certificates {
            let message = "users log in by certificate, so devices could log in by name alone; set `verify_and_map` in \
                           the `tls` of `mqtt` too, or give `mqtt` its own `authorization`";
            return Err(Conflict::at("mqtt", message));
        }
        if maps_certificates && common.users.is_empty() {
            return Err(Conflict::at(
                "mqtt.tls.verify_and_map",
                "`verify_and_map` needs `users` for the certificates to name",
            ));
        }
        let no_auth_user = own.no_auth_user.or(common.no_auth_user.clone());
        let logins = Logins { no_auth_user, maps_certificates, ..common.clone() };
        logins.check().map_err(|cause| Conflict::at("mqtt.no_auth_user", cause))?;
        Ok(logins)
    }
}
