//! Which server `pub` and `sub` talk to, and how they log in. No message here quotes a secret.

use std::path::{Path, PathBuf};

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};

use crate::bridge::url_login;
use crate::cli::Failure;
use crate::diagnostics::read_text;
use crate::settings::leaf::user_seed;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The server, as HOST:PORT or a nats, tls, ws or wss URL
    #[arg(short = 's', long = "server", value_name = "URL", env = "NATS_URL", hide_env_values = true)]
    #[arg(default_value = "127.0.0.1:4222")]
    address: String,

    /// Log in as this user
    #[arg(long, env = "NATS_USER", hide_env_values = true)]
    user: Option<String>,

    /// That user's password
    #[arg(long, alias = "pass", env = "NATS_PASSWORD", hide_env_values = true, allow_hyphen_values = true)]
    password: Option<String>,

    /// Log in with this token
    #[arg(long, alias = "auth", env = "NATS_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,

    /// Log in with the NKey seed in this file
    #[arg(long, value_name = "FILE", env = "NATS_NKEY", hide_env_values = true)]
    nkey: Option<PathBuf>,

    /// Log in with the JWT and NKey seed in this file
    #[arg(long, value_name = "FILE", env = "NATS_CREDS", hide_env_values = true)]
    creds: Option<PathBuf>,

    /// Require TLS, as any flag below does
    #[arg(long)]
    tls: bool,

    /// Trust the authorities in this PEM file
    #[arg(long, alias = "tlscacert", value_name = "FILE", env = "NATS_CA")]
    tlsca: Option<PathBuf>,

    /// The client's certificate, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "tlskey")]
    tlscert: Option<PathBuf>,

    /// The client's private key, in PEM
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "tlscert")]
    tlskey: Option<PathBuf>,

    /// Start with the TLS handshake, for a server that has `handshake_first`
    #[arg(long)]
    tlsfirst: bool,
}

impl Server {
    pub fn options(&self) -> Result<ConnectOptions, Failure> {
        let needs_tls = self.tls || self.tlsfirst || self.tlsca.is_some() || self.tlscert.is_some();
        let mut options = self.login()?.require_tls(needs_tls);
        if let Some(authorities) = &self.tlsca {
            options = options.add_root_certificates(authorities.clone());
        }
        if let (Some(certificate), Some(key)) = (&self.tlscert, &self.tlskey) {
            options = options.add_client_certificate(certificate.clone(), key.clone());
        }
        Ok(if self.tlsfirst { options.tls_first() } else { options })
    }

    pub async fn connect(&self, options: ConnectOptions) -> Result<Client, Failure> {
        let address = self.address()?;
        options.connect(&address).await.map_err(|error| {
            let fix = match error.kind() {
                ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication => {
                    "log in with --user and --password, --token or --nkey"
                }
                _ if error.to_string().to_lowercase().contains("certificate") => {
                    "check --tlsca, --tlscert and --tlskey"
                }
                ConnectErrorKind::Tls => "check --tlsca, --tlscert and --tlskey",
                _ => "start a server there, or name another with --server",
            };
            Failure::new(format!("cannot connect to {}:{}: {error}; {fix}", address.host(), address.port()))
        })
    }

    /// Not left to clap, whose error would quote a password in the URL.
    fn address(&self) -> Result<ServerAddr, Failure> {
        self.address
            .parse()
            .map_err(|error| Failure::new(format!("--server is not HOST:PORT or a URL: {error}")))
    }

    /// Credentials in the URL count only if no others are given.
    fn login(&self) -> Result<ConnectOptions, Failure> {
        let address = self.address()?;
        Ok(match (&self.user, &self.password, &self.token, &self.nkey, &self.creds) {
            (Some(user), password, None, None, None) => {
                ConnectOptions::with_user_and_password(user.clone(), password.clone().unwrap_or_default())
            }
            (None, None, Some(token), None, None) => ConnectOptions::with_token(token.clone()),
            (None, None, None, Some(path), None) => {
                let text = read("--nkey", path)?;
                let seed = user_seed(&text).ok_or_else(|| {
                    Failure::new("the --nkey file holds no user's seed, which starts with SU")
                })?;
                ConnectOptions::with_nkey(seed.to_owned())
            }
            (None, None, None, None, Some(path)) => ConnectOptions::with_credentials(&read("--creds", path)?)
                .map_err(|_| Failure::new("the --creds file does not hold a user's JWT and NKey seed"))?,
            (None, None, None, None, None) => url_login(&address).unwrap_or_default(),
            _ => {
                return Err(Failure::new(
                    "give one login: --user with --password, or --token, --nkey or --creds",
                ));
            }
        })
    }
}

fn read(flag: &str, path: &Path) -> Result<String, Failure> {
    read_text(path).map_err(|error| Failure::new(format!("cannot read the {flag} file: {error}")))
}
