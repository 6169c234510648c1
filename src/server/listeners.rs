//! All the listeners: bound before anything is served, and announced to whoever launched the server.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::net::TcpStream;
use tracing::info;

use super::listener::{Listener, Reserved};
use crate::broker::ClientKind;
use crate::http;
use crate::settings::{Address, Fixed, Order, Settings};

pub struct Listeners<Socket = Listener> {
    clients: Socket,
    websocket: Option<Socket>,
    mqtt: Option<Socket>,
    monitor: Option<Socket>,
    http_data: Option<Socket>,
}

/// The addresses that are really bound.
pub struct Addresses {
    pub clients: SocketAddr,
    websocket: Option<SocketAddr>,
    mqtt: Option<SocketAddr>,
    monitor: Option<SocketAddr>,
    pub http_data: Option<SocketAddr>,
}

impl Listeners<Reserved> {
    pub fn bind(fixed: &Fixed) -> io::Result<Self> {
        let bind = |address: &Address, with: &str| {
            Reserved::bind(&address.host, address.port).map_err(|error| {
                io::Error::other(format!(
                    "cannot listen on {address}: {error}; choose another address with {with}"
                ))
            })
        };
        let optional =
            |address: &Option<_>, with| address.as_ref().map(|address| bind(address, with)).transpose();
        Ok(Self {
            clients: bind(&fixed.clients, "--host or --port")?,
            websocket: optional(&fixed.websocket, "`listen` in the `websocket` block")?,
            mqtt: optional(&fixed.mqtt, "--mqtt-port, or `listen` in the `mqtt` block")?,
            monitor: optional(&fixed.monitor, "-m")?,
            http_data: optional(&fixed.http_data, "--http-host or --http-port")?,
        })
    }

    pub fn addresses(&self) -> Addresses {
        let of = |listener: &Option<Reserved>| listener.as_ref().map(|listener| listener.address);
        Addresses {
            clients: self.clients.address,
            websocket: of(&self.websocket),
            mqtt: of(&self.mqtt),
            monitor: of(&self.monitor),
            http_data: of(&self.http_data),
        }
    }

    pub fn open(self) -> io::Result<Listeners> {
        let optional = |socket: Option<Reserved>| socket.map(Reserved::listen).transpose();
        Ok(Listeners {
            clients: self.clients.listen()?,
            websocket: optional(self.websocket)?,
            mqtt: optional(self.mqtt)?,
            monitor: optional(self.monitor)?,
            http_data: optional(self.http_data)?,
        })
    }
}

impl Listeners {
    /// Hands over the HTTP listeners, if there are any.
    pub fn take_http(&mut self, fixed: &Fixed) -> io::Result<Option<http::Config>> {
        let monitor = self.monitor.take().map(Listener::into_std).transpose()?;
        let data = self.http_data.take().map(Listener::into_std).transpose()?;
        let data_names = fixed.http_data_names.clone();
        Ok((monitor.is_some() || data.is_some()).then_some(http::Config { monitor, data, data_names }))
    }

    pub async fn accept(&mut self) -> (TcpStream, SocketAddr, ClientKind) {
        let websocket = async { Some(self.websocket.as_mut()?.accept().await) };
        let mqtt = async { Some(self.mqtt.as_mut()?.accept().await) };
        tokio::select! {
            (socket, peer) = self.clients.accept() => (socket, peer, ClientKind::Nats),
            Some((socket, peer)) = websocket => (socket, peer, ClientKind::WebSocket),
            Some((socket, peer)) = mqtt => (socket, peer, ClientKind::Mqtt),
        }
    }
}

impl Addresses {
    /// Each line ends with its address, and launchers match the words that nats-server has too.
    pub fn announce(&self, settings: &Settings) {
        if let Some(address) = self.monitor {
            info!("Starting http monitor on {address}");
        }
        if let Some(address) = self.http_data {
            info!("Listening for HTTP data (/pub, /sub, /latest) and the console on {address}");
        }
        if let Some(url) = self.websocket_url(settings) {
            info!("Listening for websocket clients on {url}");
        }
        if let Some(url) = self.mqtt_url(settings) {
            info!("Listening for MQTT clients on {url}");
        }
        info!("Listening for client connections on {}", self.clients);
        if let Some(tls) = &settings.tls {
            info!(
                "TLS {} for client connections",
                if settings.allow_non_tls { "available" } else { "required" }
            );
            if tls.order == Order::HandshakeFirst {
                info!("Clients that do not start with the TLS handshake will fail to connect");
            }
        }
        if self.clients.ip().is_loopback() {
            info!("Only this machine can connect; pass `--host 0.0.0.0` to accept others");
        }
    }

    fn websocket_url(&self, settings: &Settings) -> Option<String> {
        Some(format!("{}://{}", if settings.websocket.tls.is_some() { "wss" } else { "ws" }, self.websocket?))
    }

    fn mqtt_url(&self, settings: &Settings) -> Option<String> {
        Some(format!("{}://{}", if settings.mqtt_tls.is_some() { "tls" } else { "mqtt" }, self.mqtt?))
    }

    /// Writes `PROGRAM_PID.ports` in nats-server's shape.
    pub fn write_ports_file(&self, folder: &Path, settings: &Settings) -> io::Result<PortsFile> {
        let http = |address: Option<SocketAddr>| address.map(|address| format!("http://{address}"));
        let urls = [
            (
                "nats",
                Some(format!("{}://{}", if settings.tls.is_some() { "tls" } else { "nats" }, self.clients)),
            ),
            ("monitoring", http(self.monitor)),
            ("websocket", self.websocket_url(settings)),
            ("mqtt", self.mqtt_url(settings)),
            ("http_data", http(self.http_data)),
        ];
        let ports: serde_json::Value =
            urls.into_iter().filter_map(|(kind, url)| Some((kind, json!([url?])))).collect();
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let program = program.file_name().unwrap_or_default().display();
        let path = folder.join(format!("{program}_{}.ports", std::process::id()));
        write_file(&path, &ports.to_string())?;
        Ok(PortsFile(path))
    }
}

/// Removed when dropped.
pub struct PortsFile(PathBuf);

impl Drop for PortsFile {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

pub fn write_file(path: &Path, text: &str) -> io::Result<()> {
    std::fs::write(path, text)
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}
