//! Imports and exports, against real nats-servers.

/// Makes two tests of each `async fn NAME(nats: Program)`: `NAME::on_path` and `NAME::newest`.
macro_rules! on_each_nats_server {
    ($($name:ident,)*) => {$(
        mod $name {
            test_against!(on_path, $name, Some(crate::support::Program::NatsServer));
            test_against!(newest, $name, crate::support::Program::newest_nats_server());
        }
    )*};
}

/// Makes only `NAME::newest`, for what 2.9 does not have.
macro_rules! on_the_newest_nats_server {
    ($($name:ident,)*) => {$(
        mod $name {
            test_against!(newest, $name, crate::support::Program::newest_nats_server());
        }
    )*};
}

macro_rules! test_against {
    ($test:ident, $name:ident, $nats:expr) => {
        #[tokio::test]
        #[ignore = "needs nats-server"]
        async fn $test() {
            if let Some(nats) = $nats {
                super::$name(nats).await;
            }
        }
    };
}

mod clusters;
mod crashes;
mod event_time;
pub mod examples;
mod exports;
mod failures;
mod imports;
pub mod links;
pub mod logins;
mod proxy;
mod reach;
mod recovery;
pub mod remote;
mod settings;
mod spools;
mod standbys;
mod streams;
