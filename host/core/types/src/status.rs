//! The words for how things stand, as users and other programs read them.

use crate::spelled_enum;

spelled_enum! {
    /// How a run stands, as the command line shows it.
    pub enum RunStatus {
        /// It has not ended.
        Running = "running",
        /// A plugin's run ended clean.
        Completed = "completed",
        /// A plugin's run ended with problems, or with something left out.
        CompletedWithErrors = "completed_with_errors",
        /// A definition's run ended clean.
        Success = "success",
        /// A definition's run ended with errors in an activity that completed.
        SuccessWithErrors = "success_with_errors",
        /// A stored workflow did not get to run.
        Skipped = "skipped",
        /// It failed, timed out or was terminated.
        Failed = "failed",
        /// It stopped because it was asked to.
        Cancelled = "cancelled",
    }
}

spelled_enum! {
    /// How a stored workflow stands: what its runs are doing, or else how the last one ended.
    pub enum WorkflowStatus {
        /// One run holds its slot.
        Running = "running",
        /// One run holds its slot, and another waits.
        Waiting = "waiting",
        /// The last run ended clean.
        Success = "success",
        /// The last run completed with errors.
        SuccessWithErrors = "success_with_errors",
        /// The last run failed.
        Failure = "failure",
    }
}

impl WorkflowStatus {
    /// Gives the status while this many runs queue for the workflow's slot, if any do.
    pub fn while_queued(runs: usize) -> Option<Self> {
        match runs {
            0 => None,
            1 => Some(Self::Running),
            _ => Some(Self::Waiting),
        }
    }
}

spelled_enum! {
    /// What an audit record says became of a call.
    pub enum AuditOutcome {
        /// It passed both gates.
        Allowed = "allowed",
        /// A gate refused it.
        Denied = "denied",
        /// It was withdrawn before the gate in an activity saw it.
        Cancelled = "cancelled",
    }
}

spelled_enum! {
    /// How much a line of a run's log matters.
    pub enum LogLevel {
        /// Detail for the plugin's author.
        Debug = "debug",
        /// What the run is doing.
        Info = "info",
        /// Something that may need attention.
        Warning = "warning",
        /// Something that went wrong.
        Error = "error",
    }
}
