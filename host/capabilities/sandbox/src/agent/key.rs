//! The real key of the agent's model.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use airlock_types::CallError;
use secrecy::SecretString;

use super::Provider;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// All of the host's settings: the key's name depends on the model, and a key command may need any.
#[derive(Clone)]
pub struct KeySource(pub Arc<BTreeMap<String, String>>);

impl KeySource {
    fn command(&self) -> Option<&String> {
        self.0.get("SANDBOX_AGENT_API_KEY_COMMAND")
    }

    pub(crate) fn is_long_lived(&self) -> bool {
        self.command().is_none()
    }

    pub(crate) fn check(&self, provider: &Provider) -> Result<(), String> {
        self.command()
            .map_or_else(|| self.fixed(provider).map(drop), |_| Ok(()))
    }

    fn fixed(&self, provider: &Provider) -> Result<SecretString, String> {
        let key = self
            .0
            .get("SANDBOX_AGENT_API_KEY")
            .or(self.0.get(&provider.key_setting()));
        let missing = || {
            format!(
                "the agent has no key; set SANDBOX_AGENT_API_KEY, SANDBOX_AGENT_API_KEY_COMMAND or {}",
                provider.key_setting()
            )
        };
        key.map(|key| key.trim().into()).ok_or_else(missing)
    }

    /// An error leaves out what the command printed, which may be a secret that the host does not know.
    pub(crate) async fn get(&self, provider: &Provider) -> Result<SecretString, CallError> {
        let Some(script) = self.command() else {
            return self.fixed(provider).map_err(CallError::Failed);
        };
        let failed = |how: String| {
            CallError::Failed(format!(
                "SANDBOX_AGENT_API_KEY_COMMAND {how}; run it by hand to see why"
            ))
        };
        let mut command = tokio::process::Command::new("/bin/sh");
        command
            .args(["-c", script])
            .envs(&*self.0)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::time::timeout(COMMAND_TIMEOUT, command.output())
            .await
            .map_err(|_| failed("took more than a minute".into()))?;
        let output = output.map_err(|error| failed(format!("did not start ({error})")))?;
        match String::from_utf8_lossy(&output.stdout).trim() {
            _ if !output.status.success() => Err(failed(format!("ended with {}", output.status))),
            key if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(failed("must print the key and nothing else".into()))
            }
            key => Ok(key.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use airlock_gateway::Wire;
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn the_agents_own_key_comes_before_its_providers_and_no_other_providers_is_taken() {
        let provider = Provider {
            name: "deepseek".into(),
            wire: Wire::OpenAi,
            url: String::new(),
            model: None,
        };
        let chosen = |names: &[&str]| {
            let settings = names
                .iter()
                .map(|name| (name.to_string(), name.to_string()))
                .collect();
            KeySource(Arc::new(settings))
                .fixed(&provider)
                .ok()
                .map(|key| key.expose_secret().to_owned())
        };
        assert_eq!(
            chosen(&["DEEPSEEK_API_KEY", "SANDBOX_AGENT_API_KEY"]).unwrap(),
            "SANDBOX_AGENT_API_KEY"
        );
        assert_eq!(
            chosen(&["DEEPSEEK_API_KEY", "ANTHROPIC_API_KEY"]).unwrap(),
            "DEEPSEEK_API_KEY"
        );
        assert_eq!(chosen(&["ANTHROPIC_API_KEY"]), None);
    }
}
