//! The console's page and the routes behind it.
//!
//! Every request passes `guard`, then goes to `page`, which is built in, or to `api`, which asks the
//! [`store::Store`]. Nothing here reads logs; the caller does, and says how that goes in [`Intake`].

mod api;
mod guard;
mod health;
mod packets;
mod page;
mod record;
mod status;

use std::collections::HashMap;
use std::io;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, PoisonError};

use axum::middleware::from_fn_with_state;
use serde::Serialize;
use store::Store;

pub use guard::Token;
pub use packets::PacketSource;

/// The most questions that are worked on at once. Others wait their turn.
const MAX_WORKERS: usize = 8;

pub struct Console {
    pub store: Store,
    /// Without one, only requests addressed to loopback are answered.
    pub token: Option<Token>,
    pub packets: Vec<PacketSource>,
    /// The text of rules by gid, sid and revision, for alerts that do not carry their own.
    pub rules: HashMap<(u64, u64, u64), String>,
    pub intake: Mutex<Intake>,
}

/// Where events are coming from just now.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Intake {
    pub importing: bool,
    pub following: bool,
    pub faults: Vec<String>,
}

impl Console {
    pub fn update_intake<T>(&self, change: impl FnOnce(&mut Intake) -> T) -> T {
        change(&mut self.intake.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Answers requests for as long as the program runs.
    pub fn serve(self: Arc<Self>, listener: TcpListener) -> io::Result<()> {
        let api = api::routes().layer(from_fn_with_state(self.clone(), guard::require_token));
        let routes = page::routes().nest("/api", api).layer(from_fn_with_state(self.clone(), guard::check));
        listener.set_nonblocking(true)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MAX_WORKERS).build()?;
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener)?, routes.with_state(self)).await
        })
    }
}
