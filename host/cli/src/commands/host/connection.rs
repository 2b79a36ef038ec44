//! How a host reaches Temporal.

use airlock_runs::{Temporal, TemporalSettings};
use anyhow::Result;

use crate::arguments::Host;
use crate::environment::Environment;
use crate::temporal_server::{self, Keeping, TemporalServer};

/// A client of Temporal, with the server if this process started it.
pub struct Connection {
    pub temporal: Temporal,
    pub own_server: Option<TemporalServer>,
}

impl Connection {
    /// Connects to the server that the settings name.
    pub async fn to_running_server(settings: TemporalSettings) -> Result<Self> {
        Ok(Self {
            temporal: Temporal::connect(settings).await?,
            own_server: None,
        })
    }

    /// Starts a development server, with its database in the data folder, and connects to it.
    pub async fn to_new_server(
        settings: TemporalSettings,
        arguments: &Host,
        environment: &Environment,
    ) -> Result<Self> {
        // Hosts on any free port may start side by side, and would all find the UI's port free.
        let ui_port = if arguments.port == Some(0) {
            0
        } else {
            temporal_server::UI_PORT
        };
        let program = temporal_server::find_program(environment, true)?;
        let mut server = TemporalServer::start(
            &program,
            &arguments.data,
            Keeping::Runs { ui_port },
            &settings.namespace,
        )?;
        Ok(Self {
            temporal: server.connect(settings).await?,
            own_server: Some(server),
        })
    }
}
