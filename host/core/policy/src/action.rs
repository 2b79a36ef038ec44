use airlock_types::{Execution, Permission};

/// One thing that a capability can do, and so one thing that a phase can be granted.
#[derive(Debug, Clone, Copy)]
pub struct Action {
    pub capability: &'static str,
    pub name: &'static str,
    pub power: Power,
    /// What it reads or writes, in the words that an approver sees.
    pub reaches: &'static str,
    /// The setting whose value the host uses on the plugin's behalf.
    pub credential: Option<&'static str>,
    /// What the run's user must hold.
    pub permission: Permission,
    pub execution: Execution,
    /// Whether a call may stay pending until something else happens, such as a person's answer.
    ///
    /// It then holds no worker and adds nothing to history. It is looked at again whenever it is
    /// woken, and after each `execution.timeout`, however many attempts that makes.
    pub may_stay_pending: bool,
}

impl Action {
    pub fn id(&self) -> String {
        format!("{}.{}", self.capability, self.name)
    }

    /// How a run with this driver version runs the action.
    ///
    /// The results of local tries are recorded together, when their workflow task ends. If that task is
    /// lost, they all run again, and a read would then see a write that came after it.
    pub fn execution_under(&self, driver_version: u32) -> Execution {
        let changes_nothing = self.power == Power::Read && !self.may_stay_pending;
        let may_be_local = driver_version == 1 || changes_nothing;
        Execution {
            quick: self.execution.quick && may_be_local,
            ..self.execution
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Power {
    Read,
    /// Sends to something other than a repository, and hears back.
    Exchange,
    /// Runs a model that untrusted text can steer.
    Agent,
    RepositoryWrite,
}
