//! Lets a capability match on its actions, so that the compiler finds one that is not handled.

/// Declares a capability's actions as an enum, each case with the constant that describes it.
///
/// The enum gets `ALL`, for [`Capability::actions`](crate::Capability::actions), and `of`, which
/// finds the case that a call asks for.
#[macro_export]
macro_rules! actions {
    (enum $name:ident { $($case:ident => $action:expr,)+ }) => {
        /// The actions of this capability.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        enum $name {
            $($case,)+
        }

        impl $name {
            const ALL: &[airlock_policy::Action] = &[$($action,)+];

            fn of(call: &airlock_protocol::Call) -> Result<Self, airlock_types::CallError> {
                $(if call.action == $action.name {
                    return Ok(Self::$case);
                })+
                let reason = format!("there is no action {:?}", call.action);
                Err(airlock_types::CallError::Invalid(reason))
            }
        }
    };
}
