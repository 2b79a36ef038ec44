//! What a capability declares about each of its actions.

use airlock_types::{Execution, Permission};

/// One thing that a capability can do, and so one thing that a phase can be granted.
#[derive(Debug, Clone, Copy)]
pub struct Action {
    /// The name of the capability that it belongs to.
    pub capability: &'static str,
    /// Its name within that capability.
    pub name: &'static str,
    /// The kind of effect that it has.
    pub power: Power,
    /// What it reads or writes, in the words that an approver sees.
    pub reaches: &'static str,
    /// The setting whose value the host uses on the plugin's behalf.
    pub credential: Option<&'static str>,
    /// What the run's user must hold.
    pub permission: Permission,
    /// How it is run. A driver asks [`Self::execution_under`] instead of reading this.
    pub execution: Execution,
    /// Whether a call may stay pending until something else happens, such as a person's answer.
    ///
    /// It then holds no worker and adds nothing to history. It is looked at again whenever it is
    /// woken, and after each `execution.timeout`, however many attempts that makes.
    pub may_stay_pending: bool,
}

impl Action {
    /// Gives the action's ID: its capability and its name, joined by a dot.
    pub fn id(&self) -> String {
        format!("{}.{}", self.capability, self.name)
    }

    /// Says how a run with this driver version runs the action.
    ///
    /// After version 1, only a read may be tried locally. The results of local tries are recorded
    /// together, when their workflow task ends. If that task is lost, they all run again, and a
    /// read would then see a write that came after it.
    pub fn execution_under(&self, driver_version: u32) -> Execution {
        let changes_nothing = self.power == Power::Read && !self.may_stay_pending;
        let may_be_local = driver_version == 1 || changes_nothing;
        Execution {
            quick: self.execution.quick && may_be_local,
            ..self.execution
        }
    }
}

/// The kind of effect that an action has. It decides which actions may share a phase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Power {
    /// Changes nothing.
    Read,
    /// Sends to something other than a repository, and hears back.
    Exchange,
    /// Runs a model that untrusted text can steer.
    Agent,
    /// Changes a repository, or its pull requests.
    RepositoryWrite,
}
